"""The distance kernel: a tile of rows against every center, fused with the argmin."""

from typing import Any

import numpy as np
from numba import types

from kbench.contract import Array

from .jit import jit_inline
from .simd import (
    LANES,
    broadcast_scalar,
    define_intrinsic,
    emit_concatenation,
    emit_load,
    emit_shuffle,
    emit_store,
    load_vector,
    multiply_add,
    prefetch_byte,
    select_if_less,
    store_vector,
)
from .state import CENTER_GROUP_SIZE, FitState
from .workspace import PANEL_SIZE, ThreadWorkspace

MAX_SCORE = 2**31 - 1  # higher than the score of any center
_WORDS_PER_CACHE_LINE = 16


@jit_inline
def scan_tile(state: FitState, workspace: ThreadWorkspace, row_indices: Array) -> None:
    """Score the first LANES of `row_indices` by |c|^2 / 2 - x.c, and keep the two lowest scores.

    The next LANES rows are prefetched.
    """
    rows = state.quantized_rows.view(np.int32)
    centers = state.quantized_centers.view(np.int32)
    word_count = rows.shape[1]
    for lane in range(LANES):
        workspace.row_offsets[lane] = row_indices[lane] * word_count
    store_vector(workspace.squared_norms, 0, broadcast_scalar(0))
    for first_word in range(0, word_count, PANEL_SIZE):
        panel_size = min(PANEL_SIZE, word_count - first_word)
        _load_panel(workspace, rows, first_word, panel_size)
        if first_word + panel_size < word_count:
            _prefetch_panel(rows, row_indices, first_word + panel_size)
        elif word_count >= 4:
            _prefetch_panel(rows, row_indices[LANES:], 0)
        k = len(state.centers)
        _score_panel(workspace, centers, state.center_biases, k, first_word, panel_size)


@jit_inline
def _load_panel(workspace: ThreadWorkspace, rows: Array, first_word: int, panel_size: int) -> None:
    """Transpose one panel of the rows into the tile, and add it to their squared norms."""
    for lane in range(0, LANES, 16):
        row_offsets = workspace.row_offsets[lane:]
        for word in range(0, panel_size, 4):
            tile_index = word * LANES + lane
            _transpose_block(rows, row_offsets, first_word + word, workspace.tile, tile_index)
    squared_norms = load_vector(workspace.squared_norms, 0)
    for word in range(panel_size):
        x = load_vector(workspace.tile, word * LANES)
        squared_norms = multiply_add(squared_norms, x, x)
    store_vector(workspace.squared_norms, 0, squared_norms)


@define_intrinsic(types.none)
def _transpose_block(
    builder: Any, rows: Any, row_offsets: Any, word: Any, tile: Any, tile_index: Any
) -> None:
    """Set `tile[tile_index + j * LANES + i] = rows[row_offsets[i] + word + j]`, i < 16, j < 4."""
    segments = []
    for i in range(16):
        row_offset = builder.load(builder.gep(row_offsets, [word.type(i)]))
        segments.append(emit_load(builder, rows, builder.add(row_offset, word), 4))
    a, b, c, d = (emit_concatenation(builder, segments[i::4]) for i in range(4))

    def emit_interleave(x: Any, y: Any, pattern: tuple[int, ...]) -> Any:
        """Apply the shuffle `pattern` to each group of four lanes."""
        lanes = [lane // 4 * 4 + pattern[lane % 4] for lane in range(16)]
        return emit_shuffle(builder, x, y, lanes)

    pairs = []
    for pattern in ((0, 16, 1, 17), (2, 18, 3, 19)):
        pairs.append((emit_interleave(a, b, pattern), emit_interleave(c, d, pattern)))
    columns = []
    for x, y in pairs:
        columns.append(emit_interleave(x, y, (0, 1, 16, 17)))
        columns.append(emit_interleave(x, y, (2, 3, 18, 19)))
    for j, column in enumerate(columns):
        emit_store(builder, tile, builder.add(tile_index, tile_index.type(j * LANES)), column)


@jit_inline
def _prefetch_panel(rows: Array, row_indices: Array, first_word: int) -> None:
    word_count = rows.shape[1]
    for word in range(first_word, min(first_word + PANEL_SIZE, word_count), _WORDS_PER_CACHE_LINE):
        for lane in range(LANES):
            prefetch_byte(rows, (row_indices[lane] * word_count + word) * rows.itemsize)


@jit_inline
def _score_panel(
    workspace: ThreadWorkspace,
    centers: Array,
    biases: Array,
    k: int,
    first_word: int,
    panel_size: int,
) -> None:
    """Add one panel to the scores, and rank them. Only the ranking of the last panel is used."""
    ranking = broadcast_scalar(MAX_SCORE), broadcast_scalar(MAX_SCORE), broadcast_scalar(0)
    for a in range(0, k, CENTER_GROUP_SIZE):
        # The group of centers a, b, c, d is unrolled, so that its scores stay in registers.
        b, c, d = a + 1, a + 2, a + 3
        scores_a = _load_partial_scores(workspace, biases, a, first_word)
        scores_b = _load_partial_scores(workspace, biases, b, first_word)
        scores_c = _load_partial_scores(workspace, biases, c, first_word)
        scores_d = _load_partial_scores(workspace, biases, d, first_word)
        for word in range(panel_size):
            x = load_vector(workspace.tile, word * LANES)
            column = np.uint64(first_word + word)
            scores_a = multiply_add(scores_a, x, broadcast_scalar(centers[np.uint64(a), column]))
            scores_b = multiply_add(scores_b, x, broadcast_scalar(centers[np.uint64(b), column]))
            scores_c = multiply_add(scores_c, x, broadcast_scalar(centers[np.uint64(c), column]))
            scores_d = multiply_add(scores_d, x, broadcast_scalar(centers[np.uint64(d), column]))
        ranking = _update_ranking(workspace, ranking, scores_a, a)
        ranking = _update_ranking(workspace, ranking, scores_b, b)
        ranking = _update_ranking(workspace, ranking, scores_c, c)
        ranking = _update_ranking(workspace, ranking, scores_d, d)
    best_scores, second_scores, best_centers = ranking
    store_vector(workspace.best_scores, 0, best_scores)
    store_vector(workspace.second_scores, 0, second_scores)
    store_vector(workspace.best_centers, 0, best_centers)


@jit_inline
def _load_partial_scores(
    workspace: ThreadWorkspace, biases: Array, center: int, first_word: int
) -> Any:
    """Return the scores of `center` over the words before `first_word`."""
    if first_word:
        return load_vector(workspace.scores, center * LANES)
    return broadcast_scalar(biases[np.uint64(center)])


@jit_inline
def _update_ranking(workspace: ThreadWorkspace, ranking: Any, scores: Any, center: int) -> Any:
    """Store the `scores` of `center`, and return the new best scores, second scores and centers."""
    best_scores, second_scores, best_centers = ranking
    store_vector(workspace.scores, center * LANES, scores)
    higher_scores = select_if_less(scores, best_scores, best_scores, scores)
    return (
        select_if_less(scores, best_scores, scores, best_scores),
        select_if_less(higher_scores, second_scores, higher_scores, second_scores),
        select_if_less(scores, best_scores, broadcast_scalar(center), best_centers),
    )
