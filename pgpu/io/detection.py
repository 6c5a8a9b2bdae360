"""Open and decompress a file, and detect its format from its first bytes, or else its suffix."""

import bz2
import gzip
import lzma
import re
import unicodedata
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from pgpu.errors import ParameterError
from pgpu.io.columns import normalize_name
from pgpu.io.records import ReadError
from pgpu.runtime.limits import get_available_memory, require_memory

MAX_BYTES = 8 * 10**9
_MAX_UNCHECKED_BYTES = 10**7  # Querying the available memory costs as much as a small file.
_MIN_MEMORY_FACTOR = 6  # The bytes of memory that a reader needs for each byte of its file.
_HEAD_BYTES = 2**16
_DECOMPRESSORS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz")
_COMMENTS = r"(?:\s*+[#%].*+)*+\s*+"


class Format(NamedTuple):
    """`option` is the value of `--format`, and `signature` matches the start of a file."""

    name: str
    option: str
    suffixes: tuple[str, ...] = ()
    signature: str = "(?!)"


TABLE = Format("edge list", "edge-list", (".csv", ".tsv"))
SEGMENTS = Format("segments", "segments")
SWC = Format("SWC", "swc", (".swc",))
GRAPHML = Format("GraphML", "graphml", (".graphml", ".xml"), r"\s*<([?!]|(\w+:)?graph|\w+ xmlns)")
MATRIX_MARKET = Format("Matrix Market", "matrix-market", (".mtx",), r"(?i)\s*%+\s*MatrixMarket")
GML = Format(
    "GML", "gml", (".gml",), rf'({_COMMENTS}\w++\s++("[^"]*+"|[\d.]++))*+{_COMMENTS}graph\s*\['
)
PAJEK = Format("Pajek", "pajek", (".net",), r"(?i)(.*+\n)*?[ \t]*\*vertices\s")
GEOJSON = Format(
    "GeoJSON", "geojson", (), r'(?s)[\s\x1e]*\{.*?"type"\s*:\s*"(Feature|Geometry|(Multi)?Line)'
)
GEOPACKAGE = Format("GeoPackage", "geopackage", (".gpkg",), r"(?s)SQLite format 3.{53}GP")
SHAPEFILE = Format("shapefile", "shapefile", (".shp",), r"\x00\x00\x27\x0a")
NPZ = Format("NumPy arrays", "npz", (".npz",), r"(?s)PK\x03\x04.{26}[^\x00]{1,200}?\.npy")
_BINARY_FORMATS = (GEOPACKAGE, SHAPEFILE, NPZ)
_TEXT_FORMATS = (TABLE, SEGMENTS, SWC, MATRIX_MARKET, GRAPHML, GML, PAJEK, GEOJSON)
FORMAT_OPTIONS = ", ".join(each.option for each in (*_TEXT_FORMATS, *_BINARY_FORMATS))


class InputFile(NamedTuple):
    """`data` is the decompressed content, or empty if a library will open `path` itself."""

    path: Path
    format: Format
    data: bytes
    encoding: str

    def decode_text(self, errors: str = "strict") -> str:
        """Decode `data`, normalizing line endings to LF and Unicode to NFC."""
        try:
            text = self.data.decode(self.encoding, errors).removeprefix("\ufeff")
            if "\0" in text:
                raise UnicodeDecodeError(self.encoding, self.data, self.data.find(0), 0, "NUL")
        except UnicodeError as error:
            row = self.data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise ReadError(
                f"{self.path}, row {row}: this is not {self.encoding} text; give --encoding, such "
                "as cp1252 or utf-16, or unpack an archive, or save a workbook as CSV UTF-8"
            ) from None
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        return unicodedata.normalize("NFC", text)


def validate_file_size(path: Path, size: int, memory_factor: int) -> None:
    if size > MAX_BYTES:
        raise ReadError(f"{path}: {size:,} bytes exceeds the limit of {MAX_BYTES / 1e9:g} GB")
    if size > _MAX_UNCHECKED_BYTES:
        require_memory(f"reading {path}", memory_factor * size, get_available_memory())


def strip_compression_suffix(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED_SUFFIXES else path


def get_format(option: str) -> Format:
    """Return the format that `--format` names, by its own name or by a suffix."""
    name = normalize_name(str(option))
    for each in (*_TEXT_FORMATS, *_BINARY_FORMATS):
        if name in map(normalize_name, (each.option, *each.suffixes)):
            return each
    raise ParameterError("format", f"must be one of {FORMAT_OPTIONS}, got {option!r}")


def open_file(path: Path, encoding: str, file_format: Format | None) -> InputFile:
    """Load `path`, and detect its format if `file_format` is None."""
    try:
        b" ".decode(encoding, "ignore")
    except (LookupError, UnicodeError):
        raise ParameterError("encoding", f"is not a text encoding: {encoding!r}") from None
    if not path.is_file():
        raise ReadError(f"{path}: {'this is not a file' if path.exists() else 'no such file'}")
    validate_file_size(path, path.stat().st_size, _MIN_MEMORY_FACTOR)
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    file_format = file_format or _match_signature(_BINARY_FORMATS, head.decode("latin-1"))
    if file_format and file_format in _BINARY_FORMATS:
        return InputFile(path, file_format, b"", encoding)
    opener = next((each for magic, each in _DECOMPRESSORS.items() if re.match(magic, head)), None)
    data = _decompress_file(path, opener) if opener else path.read_bytes()
    file_format = file_format or _detect_text_format(path, data, encoding)
    is_compact = file_format in (GML, PAJEK, GEOJSON, MATRIX_MARKET)
    validate_file_size(path, len(data), _MIN_MEMORY_FACTOR * (1 if is_compact else 2))
    return InputFile(path, file_format, data, encoding)


def _decompress_file(path: Path, opener: Callable[[Path], Any]) -> bytes:
    """Return the content, but stop at the first byte that `validate_file_size` would refuse."""
    limit = min(MAX_BYTES, get_available_memory() // _MIN_MEMORY_FACTOR)
    try:
        with opener(path) as file:
            return file.read(max(limit, _MAX_UNCHECKED_BYTES) + 1)
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise ReadError(f"{path}: the file is corrupt or truncated: {error}") from None


def _match_signature(formats: tuple[Format, ...], head: str) -> Format | None:
    return next((each for each in formats if re.match(each.signature, head)), None)


def _detect_text_format(path: Path, data: bytes, encoding: str) -> Format:
    head = data[:_HEAD_BYTES].decode(encoding, "replace").removeprefix("\ufeff").replace("\r", "\n")
    suffix = strip_compression_suffix(path).suffix.lower()
    # Edge lists are also published as .net and .mtx, so those suffixes decide nothing.
    by_suffix = next((each for each in (SWC, GRAPHML, GML) if suffix in each.suffixes), TABLE)
    found = _match_signature(_TEXT_FORMATS, head)
    if not found and re.match(r'[\s\[]*\{\s*"', head):
        raise ReadError(f"{path}: this is JSON, but not GeoJSON; the formats are {FORMAT_OPTIONS}")
    return found or by_suffix
