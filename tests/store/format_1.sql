-- A store as format 1 wrote it. Every later version must open it: never regenerate this file.
PRAGMA application_id = 1885827189;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE arrays (
    point INTEGER, name TEXT, replicate INTEGER, dtype TEXT, data BLOB,
    PRIMARY KEY (point, name, replicate)) WITHOUT ROWID;
INSERT INTO "arrays" VALUES(1,'degree_histogram',0,'<i8',X'78016360C00E98D184617C46A8380000D00008');
CREATE TABLE measures (
    point INTEGER, replicate INTEGER, measure TEXT, fields TEXT,
    PRIMARY KEY (point, replicate, measure)) WITHOUT ROWID;
INSERT INTO "measures" VALUES(1,0,'clustering','{"clustering":0.8142857142857143}');
INSERT INTO "measures" VALUES(1,0,'degrees','{"nodes":7,"edges":15,"max_degree":6}');
CREATE TABLE outputs (pattern TEXT PRIMARY KEY);
INSERT INTO "outputs" VALUES('realisations.parquet');
INSERT INTO "outputs" VALUES('summary.csv');
INSERT INTO "outputs" VALUES('degree_histograms.csv');
INSERT INTO "outputs" VALUES('provenance.json');
CREATE TABLE points (id INTEGER PRIMARY KEY, label TEXT UNIQUE, model TEXT, parameters TEXT);
INSERT INTO "points" VALUES(1,'apollonian n=4 beta=inf trisect=True','apollonian','{"n": 4, "beta": Infinity, "trisect": true}');
CREATE TABLE runs (id INTEGER PRIMARY KEY, provenance TEXT NOT NULL);
INSERT INTO "runs" VALUES(1,'{"started": "2027-01-02T17:42:14+00:00", "versions": {"pgpu": "0.1.0", "python": "3.11.7", "numpy": "2.4.6", "numba": "0.68.1", "scipy": "1.17.1", "numba-cuda": "0.30.4", "distributed": "2026.11.0"}, "platform": "linux x86_64", "asked": {"device": "cpu", "engine": "auto", "metrics": "auto"}, "workers": 2, "gpu": null, "backends": {}, "networks": {"cpu only": 1}, "seconds": 0.574, "store_seconds": 0.0013}');
CREATE TABLE sweep (seed INTEGER NOT NULL, stream_version INTEGER NOT NULL);
INSERT INTO "sweep" VALUES(1,1);
COMMIT;
