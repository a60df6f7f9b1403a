"""Each kernel again, in plain NumPy."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def average(a, b):
    return (a + b + 1) // 2


def brighten(level):
    level = level.astype(int)
    return np.minimum.reduce([4 * level, 2 * level + 24, level + 64, level // 2 + 128])


def octaves(grey):
    result = [brighten(grey)]
    while max(result[-1].shape) > 1:
        even = np.pad(result[-1], [(0, n % 2) for n in result[-1].shape], mode="edge")
        rows = average(even[::2], even[1::2])
        result.append((rows[:, ::2] + rows[:, 1::2]) // 2)
    return result


def resample(grey, left, top, step, width, height):
    levels = octaves(grey)
    octave = min(max(int(np.log2(step)), 0), len(levels) - 1)
    image = levels[octave]

    def taps(start, count, length):
        at = (start + (np.arange(count) + 0.5) * step) / 2**octave - 0.5
        at = np.clip(np.floor(at * 16 + 0.5) / 16, 0, length - 1)
        return np.floor(at).astype(int), np.ceil(at).astype(int), at % 1

    a, b, share = taps(left, width, image.shape[1])
    rows = image[:, a] * (1 - share) + image[:, b] * share
    a, b, share = taps(top, height, image.shape[0])
    return np.floor(rows[a] * (1 - share[:, None]) + rows[b] * share[:, None] + 0.5).astype(int)


def channels(level):
    """(16, rows + 11, columns + 11) for a level of rows x columns windows."""
    cells = sliding_window_view(level.astype(int), (3, 3))[::2, ::2]
    (a, b, e), (c, d, f), (g, h, i) = cells.transpose(2, 3, 0, 1)

    def strength(*pixels):
        steps = [abs(p - q) for p, q in zip(pixels[::2], pixels[1::2], strict=True)]
        return average(np.minimum(steps[0] + steps[1], 255), np.minimum(steps[2] + steps[3], 255))

    def blend(p, q, r):
        return average(average(p, r), q)

    def three_rows(plane):
        across = blend(plane[:, :-2], plane[:, 1:-1], plane[:, 2:])
        return across[:-2], across[1:-1], across[2:]

    def smooth(plane):
        across = average(plane[:, :-2], plane[:, 1:-1])
        return brighten(average(across[:-2], across[1:-1]))

    raw = [
        strength(a, b, b, e, c, d, d, f),
        strength(a, c, c, g, b, d, d, h),
        strength(a, d, b, f, c, h, d, i),
        strength(b, c, e, d, d, g, f, h),
    ]
    mean, edge = average(average(a, b), average(c, d)), brighten(average(raw[0], raw[1]))
    upper, middle, lower = three_rows(mean)
    blur, inner = blend(upper, middle, lower), np.s_[1:-1, 1:-1]
    return np.stack([
        a[inner], b[inner], c[inner], d[inner], mean[inner], blur,
        (mean[inner] - blur + 128) % 256,
        average(mean[1:-1, :-2], 255 - mean[1:-1, 2:]),
        average(upper, 255 - lower),
        average(middle, 255 - average(upper, lower)),
        edge[inner], blend(*three_rows(edge)), *map(smooth, raw),
    ])  # fmt: skip


def cascade_scores(cascade, planes):
    """Each window's score over the last floor, or 0 if a stage rejects it."""
    windows = sliding_window_view(planes, (12, 12), axis=(1, 2)).transpose(1, 2, 0, 3, 4)
    features = windows.reshape(*windows.shape[:2], -1)[..., cascade.features]
    leaves = (features[..., 0] - features[..., 1] > cascade.thresholds) @ [1, 2, 4, 8]
    sums = cascade.leaves[np.arange(len(cascade.leaves)), leaves].astype(int).cumsum(axis=2)
    spare = sums[..., cascade.stage_ends - 1] - cascade.stage_floors
    return spare[..., -1] * (spare > 0).all(axis=2)


def groups(windows, reach, ratio):
    left, result = list(np.argsort(-windows[:, 3], kind="stable")), []
    while left:
        leader, others = windows[left[0]].astype(float), windows[left].astype(float)
        larger, smaller = np.maximum(others[:, 2], leader[2]), np.minimum(others[:, 2], leader[2])
        near = (abs(others - leader)[:, :2].max(axis=1) <= reach * larger) & (
            larger <= ratio * smaller
        )
        mean = np.average(others[near, :3], axis=0, weights=others[near, 3] ** 2)
        result.append([left[0], *mean, others[near, 3].sum()])
        left = list(np.array(left)[~near])
    return np.array(result).reshape(-1, 5)


def equalise(crops):
    flat = crops.reshape(len(crops), -1, 1).astype(int)
    return (np.sign(flat - flat.transpose(0, 2, 1)).mean(axis=2) + 1) / 2


def describe(descriptor, crops):
    mean = crops.mean(axis=(1, 2), keepdims=True)
    gain = np.floor(2**16 * 20 / np.sqrt(crops.var(axis=(1, 2), keepdims=True) + 4))
    x = (crops * gain + np.trunc(2**16 * 64.5 - gain * mean)) // 2**16
    x = x.clip(0, 127)[..., None]
    for each in descriptor.convolutions:
        patches = sliding_window_view(x, each.filters.shape[:2], axis=(1, 2))
        patches = patches[:, :: each.stride, :: each.stride].astype(float)
        sums = np.einsum("nyxcij,ijco->nyxo", patches, each.filters, optimize=True) + each.biases
        x = (sums.astype(int).astype(np.int16) >> each.shift).clip(0, 127)
    x = x[:, 0, 0].astype(float)
    for layer in descriptor.layers:
        x = np.maximum(x, 0) @ layer.weights + layer.biases
    return x


def kernel_sums(machine, patterns):
    squares = ((patterns[:, None].astype(float) - machine.vectors) ** 2).sum(axis=2)
    return np.exp(-machine.gamma * squares) @ machine.coefficients
