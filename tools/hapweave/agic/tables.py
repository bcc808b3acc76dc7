"""A table's grid as pieces, and back, cell for cell. Nothing here has to understand the table."""

import json
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from hapweave.agic.archive import Archive, bounded
from hapweave.agic.models.cells import MOST_COLUMNS
from hapweave.agic.models.coder import finish, new_encoder
from hapweave.agic.models.palette import HETEROZYGOUS, MAJOR, UNCALLED
from hapweave.agic.models.votes import VoteModel
from hapweave.agic.pieces import MOST_ROWS, PIECE_BYTES, Piece, decode_heads, decode_pieces, unseal
from hapweave.agic.selection import sections_in
from hapweave.formats.grid import Grid, cell_text
from hapweave.formats.table_codes import NO_CALL, guess_dosage_coding, guess_family, is_missing, parse_call

_TRIAL = 500  # rows and columns on which both orientations are tried
_ROLE_WORDS = 64


class TableInput:
    """Lines of labels are coded as text, and the other cells as calls, lying whichever way codes smaller."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        height, width = grid.codes.shape
        inner = grid.codes[height // 4 :: height // 2000 + 1, 2 * width // 3 :: width // 2000 + 1]
        is_call = np.bincount(inner.ravel(), minlength=len(grid.words)) > 1
        self._label_columns = _labels(is_call[grid.codes[:: height // 200 + 1]].mean(axis=0))
        self._label_columns.sort(key=lambda column: -self._likeness_to_positions(column))
        self._others = np.delete(grid.codes, self._label_columns, axis=1)
        self._label_rows = _labels(is_call[self._others[:, :: width // 200 + 1]].mean(axis=1))
        body = np.delete(self._others, self._label_rows, axis=0)
        used = np.zeros(len(grid.words), bool)
        for row in body:
            used[row] = True
        self._words = [grid.words[code] for code in np.flatnonzero(used)]
        self._body = (np.cumsum(used) - 1).astype(np.min_scalar_type(len(self._words)))[body]
        self._roles = _roles(self._words)
        corner = self._body[:_TRIAL, :_TRIAL]
        self._turned = self._coded_size(corner.T) < self._coded_size(corner)
        self._body = self._body.T if self._turned else self._body
        self.samples = self._body.shape[1]

    def heads(self) -> list[Piece]:
        words = np.array([word.encode() for word in self._grid.words], object)
        shape = [self._grid.style, self._label_rows, self._label_columns, self._turned]
        columns = [words[self._grid.codes[:, column]].tolist() for column in self._label_columns]
        rows = [words[self._others[row]].tolist() for row in self._label_rows]
        return [
            Piece(len(self._words), [[word.encode() for word in self._words]], [json.dumps(shape).encode()]),
            Piece(len(self._grid.codes), columns),
            Piece(self._others.shape[1], rows),
        ]

    def makers(self) -> Iterator[Callable[[], Piece]]:
        step = max(1, min(MOST_ROWS, PIECE_BYTES // 2 // self.samples))
        for start in range(0, len(self._body), step):
            yield partial(self._piece, self._body[start : start + step])

    def _piece(self, codes: NDArray[np.unsignedinteger]) -> Piece:
        calls = np.ascontiguousarray(codes).view(np.uint8).reshape(*codes.shape, -1)
        return Piece(len(codes), calls=calls, roles=self._roles).sealed()

    def _coded_size(self, codes: NDArray[np.unsignedinteger]) -> int:
        rows = np.ascontiguousarray(codes).view(np.uint8)
        coder = new_encoder(4 * rows.size + 64 * len(rows))
        VoteModel(codes.shape[1], codes.itemsize, self._roles).code(coder, rows)
        return len(finish(coder))

    def _likeness_to_positions(self, column: int) -> int:
        return sum(self._grid.words[code].isdigit() for code in set(self._grid.codes[:200, column].tolist()))


def _labels(share_of_calls: NDArray[np.floating]) -> list[int]:
    """The lines that are mostly not calls, though never all of them."""
    lines = np.argsort(share_of_calls, kind="stable")[: min(MOST_COLUMNS, len(share_of_calls) - 1)]
    return sorted(lines[share_of_calls[lines] < 0.5].tolist())


def _roles(words: list[str]) -> NDArray[np.uint8]:
    """A guess at which words are missing and heterozygous calls. A wrong one costs only size."""
    texts = [cell_text(word) for word in words[:_ROLE_WORDS]]
    coding = guess_family([(text, _ROLE_WORDS // (rank + 1)) for rank, text in enumerate(texts)]) or "letters"
    coding = guess_dosage_coding(texts) if coding == "012" else coding
    roles = np.full(1 << 16, MAJOR, np.uint8)
    for code, text in enumerate(texts):
        call = parse_call(text, coding) or ("", "")
        missing = is_missing(text) or (call == NO_CALL and len(words) < _ROLE_WORDS)
        roles[code] = UNCALLED if missing else HETEROZYGOUS if call[0] != call[1] else MAJOR
    return roles


def restore_grid(archive: Archive, threads: int) -> Grid:
    with archive.decoding("its table"):
        first, columns, rows = decode_heads(archive)
        style, label_rows, label_columns, turned = json.loads(first.site_streams[0])
        height, width = columns.rows - len(label_rows), rows.rows
        if [archive.records, archive.samples] != ([width, height] if turned else [height, width]):
            raise ValueError("its calls do not have the shape of its labels")
        words = [word.decode() for word in first.cells[0]]
        numbers = {word: number for number, word in enumerate(words)}
        labels = [
            [[numbers.setdefault(cell.decode(), len(numbers)) for cell in line] for line in piece.cells]
            for piece in (columns, rows)
        ]

        def codes_of(piece: Piece) -> NDArray[np.unsignedinteger]:
            if unseal(piece).calls is None or piece.calls is None:
                raise ValueError("it has no calls")
            return piece.calls.view(f"<u{piece.calls.shape[2]}")[:, :, 0]

        body = np.concatenate(list(decode_pieces(archive, sections_in(archive, None), codes_of, threads)))
        body = body.T if turned else body
        bounded(int(body.max()), len(words) - 1)
        codes = np.zeros(
            np.add(body.shape, (len(label_rows), len(label_columns))), np.min_scalar_type(len(numbers))
        )
        other_rows, other_columns = map(np.delete, map(np.arange, codes.shape), (label_rows, label_columns))
        codes[np.ix_(other_rows, other_columns)] = body
        for column, line in zip(label_columns, labels[0], strict=True):
            codes[:, column] = line
        for row, line in zip(label_rows, labels[1], strict=True):
            codes[row, other_columns] = line
        return Grid(codes, list(numbers), dict(style))
