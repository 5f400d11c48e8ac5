"""Reading what the LangSmith SDK sends to its endpoint."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import zstandard
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from promptparry.domain.errors import InputError, located
from promptparry.domain.text import clipped
from promptparry.formats.runs.run import Run

MEGABYTE = 1024 * 1024
MAX_BODY = 64 * MEGABYTE
MAX_DECOMPRESSED = 128 * MEGABYTE
MAX_RUNS = 50_000
_MAX_PARTS = 8 * MAX_RUNS
_KEPT_PARTS = ("", "inputs", "outputs", "extra", "error")

INFO = {
    "instance_flags": {"zstd_compression_enabled": True},
    # The SDK's tracing thread dies if one of these is missing.
    "batch_ingest_config": {
        "use_multipart_endpoint": True,
        "size_limit": 100,
        "size_limit_bytes": 20 * MEGABYTE,
        "scale_up_qsize_trigger": 1000,
        "scale_up_nthreads_limit": 2,
        "scale_down_nempty_trigger": 4,
    },
}


class TooLargeError(InputError):
    """A request is past one of the limits."""


class Delivery(NamedTuple):
    """One request's body, with the headers that say how to read it."""

    body: bytes
    content_type: str = ""
    encoding: str = ""

    def multipart(self) -> list[Run]:
        records: dict[tuple[str, str], dict[str, Any]] = {}
        for name, data in _parts(self._decoded(), self.content_type):
            operation, _, rest = name.partition(".")
            id_, _, field = rest.partition(".")
            if operation not in ("post", "patch", "feedback", "attachment") or not id_:
                raise InputError(f"The part '{clipped(name)}' is not a run's, and cannot be stored.")
            if operation in ("post", "patch") and field in _KEPT_PARTS:
                with located(f"The part '{clipped(name)}'"):
                    value = _json(data)
                    fields = {field: value} if field else _fields(value)
                record = records.setdefault((operation, id_), {})
                record |= {key: item for key, item in fields.items() if item is not None} | {"id": id_}
        return _runs([(f"The {operation} of {clipped(id_)}", record) for (operation, id_), record in records.items()])

    def batch(self) -> list[Run]:
        with located("The body"):
            lists = {name: value or [] for name, value in _fields(_json(self._decoded())).items()}
            if not lists.keys() <= {"post", "patch"} or not all(isinstance(value, list) for value in lists.values()):
                raise InputError("should have lists named 'post' and 'patch', and nothing else")
        return _runs([(f"{name} {n}", raw) for name, records in lists.items() for n, raw in enumerate(records, 1)])

    def single(self, run_id: str | None = None) -> list[Run]:
        with located("The body"):
            record = _fields(_json(self._decoded()))
        return _runs([("The run", record | {"id": run_id} if run_id else record)])

    def _decoded(self) -> bytes:
        encoding = self.encoding.strip().lower()
        if encoding in ("", "identity"):
            return self.body
        if encoding != "zstd":
            raise InputError(f"The encoding '{clipped(encoding)}' is not supported. Send zstd, or none.")
        pieces, size = [], 0
        try:
            with zstandard.ZstdDecompressor().stream_reader(self.body, read_across_frames=True) as reader:
                while piece := reader.read(MEGABYTE):
                    pieces.append(piece)
                    if (size := size + len(piece)) > MAX_DECOMPRESSED:
                        raise TooLargeError(f"The body is over {MAX_DECOMPRESSED // MEGABYTE} MB when decompressed.")
        except zstandard.ZstdError as error:
            raise InputError(f"The body is not valid zstd ({error}).") from None
        return b"".join(pieces)


def _runs(records: list[tuple[str, Any]]) -> list[Run]:
    if len(records) > MAX_RUNS:
        raise TooLargeError(f"A request may hold at most {MAX_RUNS:,} runs.")
    runs = []
    for place, record in records:
        with located(place):
            runs.append(Run.model_validate(record))
    return runs


def _json(data: bytes) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON ({clipped(str(error))})") from None


def _fields(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError("should be a set of fields")
    return value


def _parts(body: bytes, content_type: str) -> Iterator[tuple[str, bytes]]:
    kind, options = parse_options_header(content_type)
    if kind != b"multipart/form-data" or not options.get(b"boundary"):
        raise InputError("The Content-Type should be multipart/form-data, with a boundary.")
    parts: list[tuple[bytearray, list[bytes]]] = []
    ended = []

    def begin() -> None:
        if len(parts) == _MAX_PARTS:
            raise TooLargeError(f"A request may hold at most {_MAX_PARTS:,} parts.")
        parts.append((bytearray(), []))

    def header(data: bytes, start: int, end: int) -> None:
        parts[-1][0].extend(data[start:end])

    try:
        parser = MultipartParser(
            options[b"boundary"],
            {
                "on_part_begin": begin,
                "on_header_value": header,
                "on_header_end": lambda: parts[-1][0].extend(b"\n"),
                "on_part_data": lambda data, start, end: parts[-1][1].append(data[start:end]),
                "on_end": lambda: ended.append(True),
            },
        )
        parser.write(body)
    except FormParserError as error:
        raise InputError(f"The body is not valid multipart data ({clipped(str(error))}).") from None
    if not ended:
        raise InputError("The body was cut off before its closing boundary.")
    for headers, pieces in parts:
        disposition = next((line for line in bytes(headers).split(b"\n") if line.lower().startswith(b"form-data")), b"")
        yield parse_options_header(disposition)[1].get(b"name", b"").decode(errors="replace"), b"".join(pieces)
