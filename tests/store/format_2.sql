-- A store as release 0.2.0 wrote it. Every later version must open it: never regenerate this file.
PRAGMA application_id = 1885827189;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE arrays (
    point INTEGER, measure INTEGER, name TEXT, replicate INTEGER, dtype TEXT, shape TEXT, data BLOB,
    PRIMARY KEY (point, measure, name, replicate)) WITHOUT ROWID;
INSERT INTO "arrays" VALUES(1,3,'degree_histogram',0,'<i8','[11]',X'7801636040051C502E2B946686D24C509A114AA3533071983A0005280017');
INSERT INTO "arrays" VALUES(1,3,'degree_histogram',1,'<i8','[11]',X'7801636040059C502E339466C241C3E4517533303042050005280017');
INSERT INTO "arrays" VALUES(1,4,'length_distribution',0,'<f8','[2, 25]',X'78018DCFB10A405014C6F1331A0DDEE77A448F6194C920A30C9224490649920C1E41F89FE59672965FE79EEF9CBA227705E641428C30C60453CC30C7024BACB0C6065BECB0C701479C70C60557DC70C703CF9F8AFFFE57F30EBD67BDDB39CDABBAA7BDE65DEBCED75CF33A3FCD0576E22EC5');
INSERT INTO "arrays" VALUES(1,4,'length_distribution',1,'<f8','[2, 24]',X'78018DCF410A405010C6F1593A80FB3C0775062B2BC9C2421616922449926461F18E20FC67A35ECCE6D77C7D4D8DC835A1B99108634C30C50C732CB0C40A6B6CB0C50E7B1C70C409675C70C50D773CD0FED40B9E3FB52FECEA3BF73FFAAE7B9AEB5D97D69CAC8028D1');
INSERT INTO "arrays" VALUES(2,3,'degree_histogram',0,'<i8','[5]',X'7801636080005628CD8883060000F80009');
INSERT INTO "arrays" VALUES(2,3,'degree_histogram',1,'<i8','[5]',X'7801636080005628CD8883060000F80009');
INSERT INTO "arrays" VALUES(2,4,'length_distribution',0,'<f8','[2, 6]',X'7801636000810BF6608AE10A94BE05A51F40E96750FA0D94667080A8FF00E5E3A60141EB0CD6');
INSERT INTO "arrays" VALUES(2,4,'length_distribution',1,'<f8','[2, 5]',X'7801636000812BF6608AE10E947E06A55F41E97750FA031ACDE100D1871007009E6A0AAE');
CREATE TABLE definitions (
    id INTEGER PRIMARY KEY, kind TEXT, name TEXT, version TEXT, settings TEXT, description TEXT,
    current INTEGER, UNIQUE (kind, name, version, settings));
INSERT INTO "definitions" VALUES(1,'model','planar','1','{}','{"rank": 0, "labels": {"chi": "\u03c7"}, "flags": {}, "about": "Random points in the unit square join earlier ones by edges that may not cross.", "meanings": {"n": "nodes added to the ten at the start", "m": "edges that each new node brings, up to 3", "chi": "the chance that each crossing is allowed: 0 for none, 1 for all"}}',1);
INSERT INTO "definitions" VALUES(2,'model','Tree','code 05aa221706047d08','{}','{"rank": null, "labels": {}, "flags": {}, "about": "", "meanings": {}}',1);
INSERT INTO "definitions" VALUES(3,'measure','degrees','1','{}','{"rank": 0, "columns": [{"name": "nodes", "label": "", "heading": "", "form": ".4g", "usual": null, "averaged": true, "plotted": false, "log_axis": true, "extreme": false, "about": "", "scales": false}, {"name": "edges", "label": "", "heading": "", "form": ".4g", "usual": null, "averaged": true, "plotted": false, "log_axis": true, "extreme": false, "about": "", "scales": false}, {"name": "max_degree", "label": "", "heading": "max\ndegree", "form": ".0f", "usual": null, "averaged": true, "plotted": true, "log_axis": true, "extreme": true, "about": "the most edges at any one node", "scales": true}], "curves": [], "terms": {}}',1);
INSERT INTO "definitions" VALUES(4,'measure','lengths','1','{}','{"rank": 13, "columns": [{"name": "total_edge_length", "label": "", "heading": "", "form": ".4g", "usual": null, "averaged": true, "plotted": true, "log_axis": true, "extreme": false, "about": "the sum of the lengths of the edges", "scales": false}, {"name": "mean_edge_length", "label": "", "heading": "edge\nlength", "form": ".3g", "usual": null, "averaged": true, "plotted": true, "log_axis": true, "extreme": false, "about": "the length of an edge, along any curve, averaged over edges", "scales": false}], "curves": [{"name": "length_distribution", "caption": "The share of edges whose length is \u2113 or more.", "x_label": "edge length \u2113", "y_label": "P(L \u2265 \u2113)", "pooling": "tail", "paired": true, "start": 0.0, "step": 1.0, "log": "xy", "joined": true}], "terms": {}}',1);
INSERT INTO "definitions" VALUES(5,'measure','leaves','1 code 7cbde6cfba5a8516','{}','{"rank": null, "columns": [], "curves": [], "terms": {}}',1);
CREATE TABLE measures (
    point INTEGER, replicate INTEGER, measure INTEGER, fields TEXT,
    PRIMARY KEY (point, replicate, measure)) WITHOUT ROWID;
INSERT INTO "measures" VALUES(1,0,3,'{"nodes":22,"edges":44,"max_degree":10}');
INSERT INTO "measures" VALUES(1,0,4,'{"total_edge_length":16.480822868298656,"mean_edge_length":0.3745641560976967}');
INSERT INTO "measures" VALUES(1,0,5,'{"leaves":0}');
INSERT INTO "measures" VALUES(1,1,3,'{"nodes":22,"edges":44,"max_degree":10}');
INSERT INTO "measures" VALUES(1,1,4,'{"total_edge_length":16.35750108691758,"mean_edge_length":0.3717613883390359}');
INSERT INTO "measures" VALUES(1,1,5,'{"leaves":0}');
INSERT INTO "measures" VALUES(2,0,3,'{"nodes":8,"edges":7,"max_degree":4}');
INSERT INTO "measures" VALUES(2,0,4,'{"total_edge_length":3.444835126533621,"mean_edge_length":0.49211930379051727}');
INSERT INTO "measures" VALUES(2,0,5,'{"leaves":5}');
INSERT INTO "measures" VALUES(2,1,3,'{"nodes":8,"edges":7,"max_degree":4}');
INSERT INTO "measures" VALUES(2,1,4,'{"total_edge_length":4.6853334155782616,"mean_edge_length":0.6693333450826088}');
INSERT INTO "measures" VALUES(2,1,5,'{"leaves":5}');
CREATE TABLE outputs (pattern TEXT PRIMARY KEY);
INSERT INTO "outputs" VALUES('realisations.parquet');
INSERT INTO "outputs" VALUES('summary.csv');
INSERT INTO "outputs" VALUES('degree_histograms.csv');
INSERT INTO "outputs" VALUES('alpha_by_xmin.csv');
INSERT INTO "outputs" VALUES('provenance.json');
INSERT INTO "outputs" VALUES('report.html');
CREATE TABLE points (
    id INTEGER PRIMARY KEY, label TEXT, model INTEGER, parameters TEXT, UNIQUE (label, model));
INSERT INTO "points" VALUES(1,'planar n=12 m=2.0 chi=0.0',1,'{"n": 12, "m": 2.0, "chi": 0.0}');
INSERT INTO "points" VALUES(2,'Tree n=8 pull=1.0',2,'{"n": 8, "pull": 1.0}');
CREATE TABLE requests (digest TEXT PRIMARY KEY, data BLOB);
INSERT INTO "requests" VALUES('ad09a9efaf5f405185d1c864306c53c1',X'789CAB562ACE482C4A2956B25230D451502AC8CFCC2B0171AA950A7212F3128B14F26C0D8D14726D8DF40C149233326D0DF40CC0B229A9E945A9A9209546406D39A98965489CBCF4920C30AF16C80D01AA039A62A150509A93636B489AFEDA5A00FBDA2F5D');
CREATE TABLE runs (id INTEGER PRIMARY KEY, provenance TEXT NOT NULL);
INSERT INTO "runs" VALUES(1,'{"id": "fee9ebca5307493b9442c1ff357d78d9", "command": "pgpu sweep --replicates 2 --seed 1 --model planar --n 12 --m 2 --chi 0 --measures lengths,mine.py:leaves\npgpu sweep --replicates 2 --seed 1 --model mine.py:Tree --set n=8 --set pull=1 --measures lengths,mine.py:leaves", "started": "2027-01-08T14:37:40+00:00", "versions": {"pgpu": "0.2.0", "python": "3.14.8", "numpy": "2.5.5", "numba": "0.68.1", "scipy": "1.18.1", "numba-cuda": "0.30.4", "distributed": "2027.1.0"}, "platform": "linux x86_64", "asked": {"device": "cpu", "engine": "auto", "metrics": "auto"}, "workers": 1, "gpu": null, "xmin": null, "networks": {"cpu only": 2, "cpu exhaustive": 2}, "backends": {}, "on_gpu": [], "seconds": 15.012, "store_seconds": 0.0342}');
CREATE TABLE sweep (seed INTEGER NOT NULL, stream_version INTEGER NOT NULL);
INSERT INTO "sweep" VALUES(1,1);
COMMIT;
