"""The depth kernels as slow, plain NumPy. Volumes are H × W × labels, and fractional labels are in sixteenths."""

import numpy as np
from scipy import ndimage

from rtdefocus.depth.kernels import census, occlusion, warp
from rtdefocus.depth.kernels.planes import RING


def moved(plane, dy, dx):
    """What lies (dy, dx) from each pixel, with the edges repeated."""
    y, x = np.indices(plane.shape[:2])
    return plane[(y + dy).clip(0, plane.shape[0] - 1), (x + dx).clip(0, plane.shape[1] - 1)]


def within(shape, dy, dx):
    y, x = np.indices(shape[:2])
    return (y + dy >= 0) & (y + dy <= shape[0] - 1) & (x + dx >= 0) & (x + dx <= shape[1] - 1)


def sampled(picture, dy, dx):
    return ndimage.shift(picture.astype(float), (-dy, -dx, 0), order=1, mode="nearest")


def rgb(picture):
    return np.broadcast_to(picture, (*picture.shape[:2], 3)).astype(int)


def colour_distance(picture, dy, dx):
    return np.abs(moved(rgb(picture), dy, dx) - rgb(picture)).sum(axis=2).clip(0, 255)


def aperture(views, shifts):
    covers = [within(views[0].shape, *shift)[..., None] for shift in shifts]
    return sum(cover * sampled(view, *shift) for cover, view, shift in zip(covers, views, shifts)) / sum(covers)


def describe(picture, phase, gains):
    """Census flags for each neighbour, and the three levels."""
    edge = census.REACH + 1
    grey = np.pad(rgb(picture).sum(axis=2), edge, mode="edge")
    grey = sum(moved(grey, dy, dx) for dy in (0, phase[0]) for dx in (0, phase[1]))
    brightness, slope = (int(np.float32(gain) * 16384) for gain in gains)
    flags = [moved(grey, *at) > grey for ring in census.NEIGHBOURS for at in ring]
    levels = [(grey * brightness >> 16).clip(0, 255)]
    for dy, dx in ((0, 1), (1, 0)):
        levels.append((((moved(grey, dy, dx) - moved(grey, -dy, -dx)) * slope >> 16) + 128).clip(1, 255))
    return [np.dstack(each)[edge:-edge, edge:-edge] for each in (flags, levels)]


def census_cost(reference, view, shift, gains, colour_limit):
    """Against one view, shifted by whole half pixels."""
    whole, phase = np.divmod(shift, 2)
    own, other = describe(reference, (0, 0), gains), [moved(each, *whole) for each in describe(view, phase, gains)]
    alike = np.dstack([colour_distance(reference, *at) <= colour_limit for ring in census.NEIGHBOURS for at in ring])
    levels = np.minimum(
        np.abs((own[1] - other[1] + 128) % 256 - 128), [census.BRIGHTNESS_CAP, census.GRADIENT_CAP, census.GRADIENT_CAP]
    )
    cost = ((own[0] != other[0]) & alike).sum(axis=2) + levels.sum(axis=2)
    return np.where(within(view.shape, *whole), cost, np.nan)


def group_cost(costs):
    """From one view or two, which are NaN where they do not reach."""
    least = np.fmin.reduce(costs)
    both = np.minimum(np.ceil(np.mean(costs, axis=0)), least + census.BLOCKED)
    return np.nan_to_num(np.where(np.isnan(both), least, both), nan=census.UNSEEN)


def jump_penalties(picture, dy, dx, penalty, gain):
    edge = np.abs(moved(rgb(picture), dy, dx) - rgb(picture)).max(axis=2)
    return (penalty / (1 + gain * edge)).astype(int)


def messages(costs, step, jumps):
    """What reaches each pixel from above. `jumps[y]` is the penalty between rows y - 1 and y."""
    arriving, labels = np.zeros_like(costs), np.arange(costs.shape[2])
    apart = np.abs(labels - labels[:, None])
    for y in range(1, len(costs)):
        carried, jump = (costs[y - 1] + arriving[y - 1]).clip(0, 255), jumps[y, :, None, None]
        penalty = np.select([apart == 0, apart == 1], [0 * jump, np.minimum(jump, step)], jump)
        arriving[y] = (carried[:, None] + penalty).min(axis=2).clip(0, 255) - carried.min(axis=1, keepdims=True)
    return arriving


def mean_message(costs, step, jumps):
    return (messages(costs, step, jumps) + messages(costs[::-1], step, np.roll(jumps[::-1], 1, axis=0))[::-1] + 1) // 2


def solve(costs, picture, step, jump, row_step, row_jump, gain):
    """The volume after both passes."""
    costs = (costs + mean_message(costs, step, jump_penalties(picture, -1, 0, jump, gain)) // 2).clip(0, 255)
    along = mean_message(costs.swapaxes(0, 1), row_step, jump_penalties(picture, 0, -1, row_jump, gain).T)
    return (costs + along.swapaxes(0, 1)).clip(0, 255)


def winners(volume):
    """The fractional label, its cost, and its lead over the best that is no neighbour."""
    best, labels = volume.argmin(axis=2)[..., None], np.arange(volume.shape[2])
    below, cost, above = (np.take_along_axis(volume, (best + step).clip(0, labels[-1]), 2) for step in (-1, 0, 1))
    fraction = np.rint(8 * (below - above) / (np.maximum(below, above) - cost).clip(1)) * (best % labels[-1] != 0)
    rival = np.where(np.abs(labels - best) > 1, volume, 255).min(axis=2)
    return (16 * best + fraction)[..., 0], cost[..., 0], rival - cost[..., 0]


def weighted_median(labels, picture, taps, limit):
    values = np.dstack([moved(labels, *tap) for tap in taps])
    nearness = np.dstack([(limit - colour_distance(picture, *tap)).clip(0) for tap in taps])
    order, weights = values.argsort(axis=2), (nearness * int(255 / limit * 32) >> 5) ** 2 >> 7
    below = np.take_along_axis(weights, order, 2).cumsum(axis=2)
    return np.take_along_axis(np.sort(values), (2 * below >= below[..., -1:]).argmax(axis=2)[..., None], 2)[..., 0]


def smooth(labels, tolerance):
    for axis in np.eye(2, dtype=int):
        total, count = labels.astype(float), 1
        for reach in (1, 2):
            ahead, behind = moved(labels, *reach * axis), moved(labels, *-reach * axis)
            in_line = (np.abs(ahead + behind - 2 * labels) < tolerance) & (np.abs(ahead - behind) < 4 * tolerance)
            total, count = total + in_line * (ahead + behind), count + 2 * in_line
        labels = total / count
    return labels


def confidence(labels, raw, costs, leads, picture, count, doubt):
    """Right from 8 pixels inside the picture."""
    area = lambda plane: ndimage.uniform_filter(plane.astype(float), 5)  # noqa: E731
    size = lambda sixteenths: np.log(np.minimum(sixteenths / 16, 8) + 0.5)  # noqa: E731
    nearest, farthest = ndimage.maximum_filter(labels, 5), ndimage.minimum_filter(labels, 5)
    rows, columns = (-8, -4, -2, -1, 0, 1, 2, 4, 8), (-8, -4, 0, 4, 8)
    behind = np.min([moved(labels, dy, dx) for dy in rows for dx in columns], axis=0)
    risk = doubt[0] + np.log((area(costs) + 4) / (area(leads) + 4)) - 0.6 * np.log(leads + 4)
    risk += 0.5 * size(nearest - farthest) + 0.5 * size(labels - behind)
    risk += 0.7 * size(4 * area(np.abs(labels - raw).clip(0, 64)))
    faintest = 0.25 + (area(costs) - doubt[1]).clip(0)
    odds = np.exp(risk) + 2 / (1 + (area(colour_distance(picture, -1, -1)) / faintest) ** 4)
    return np.where((labels < 8) | (labels > 16 * count - 24), 0, 1 / (1 + odds))


def occlusion_costs(labels, own, other, shifts):
    sure, costs = own != occlusion.UNTRUSTED, []
    for label, shift in enumerate(shifts):
        seen = np.where(within(other.shape, 0, shift[1]), moved(other, *shift), occlusion.UNTRUSTED)
        leaving = np.abs(labels - 16 * label).clip(0, 16) * np.where(sure, occlusion.KEEP, occlusion.HINT)
        costs.append(np.where(~sure & (seen < 16 * label - occlusion.CLEARANCE), occlusion.BLOCKING, leaving + 8 >> 4))
    return np.dstack(costs)


def project(labels, shifts):
    """The nearest whole label that lands on each pixel of a view."""
    nearest = np.zeros_like(labels)
    for (y, x), label in np.ndenumerate(labels + 8 >> 4):
        there = tuple(np.floor(shifts[label] + 0.5).astype(int) + np.array([y, x]))
        if 0 <= there[0] < labels.shape[0] and 0 <= there[1] < labels.shape[1]:
            nearest[there] = max(nearest[there], label)
    return nearest


def unpack(picture, gains, share, limit):
    red, green, blue = np.moveaxis((rgb(picture) * gains).clip(0, 255), 2, 0)
    grey = red + green + blue
    pull = sum((moved(grey, *at) - grey).clip(-limit, limit) for at in RING[::2])
    return np.dstack([grey + share * pull, red - green, blue - green])


def warp_cost(planes, nearest, shifts, label, margins, scales, prior):
    """One label's, from unpacked views in grey levels, of which the reference is first. Right away from the edges."""
    texture, colour, reach, alike = scales
    gaps = [np.abs(moved(planes[0], *at) - planes[0]) for at in RING]
    caps = [np.floor(warp.TEXTURE_CAP * (1 - gap.sum(axis=2) / reach).clip(warp.OTHER_SURFACE)) for gap in gaps]
    total, weight = (sum(caps) + warp.COLOUR_CAP) * warp.PRIOR * prior, prior
    for view, seen, shift, margin in list(zip(planes, nearest, shifts, margins))[1:]:
        error = sampled(view, *shift) - planes[0]
        distance = np.abs(error) @ (1, 0.5, 0.5)
        cost = warp.COLOUR_CAP * (distance / (colour + warp.COLOUR_SLOPE * sum(gaps).sum(axis=2))).clip(0, 1)
        for at, gap, cap in zip(RING, gaps, caps):
            fault = np.abs(moved(error, *at) - error)[..., 0]
            cost += np.floor(cap * (fault / (texture + warp.TEXTURE_SLOPE * gap[..., 0])).clip(0, 1))
        visible = moved(seen, *np.floor(shift + 0.5).astype(int)) <= label + margin
        counts = np.where(visible, 1, warp.PERHAPS_SEEN * (distance < alike))
        total, weight = total + counts * cost, weight + counts
    return warp.COST_GAIN * total / weight
