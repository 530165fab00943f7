"""Figures of a routing trace."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from scipy.signal import ShortTimeFFT

from capsjax.audio.waveform import Audio, resample
from capsjax.inference.trace import Trace
from capsjax.report.style import (
    BLUE,
    GREY,
    NothingToDraw,
    literal,
    new_figure,
    plot_seeds,
    styled,
)

SPECTROGRAM_RATE, WINDOW, HOP = 16_000, 400, 160
RANGE_DB = 70


@styled()
def couplings_figure(trace: Trace, seed: int | None = None) -> Figure:
    """One seed's couplings at each iteration, averaged over capsule types, under the spectrogram.

    By default the first seed that did not diverge.
    """
    if trace.edges is None:
        raise NothingToDraw("This model's input capsules do not follow the clip's time axis.")
    index = trace.index_of(seed)
    couplings, lengths = trace.couplings[index].mean(axis=2), trace.lengths[index]
    iterations, _, outputs = couplings.shape
    heights = [1.0, *[max(0.14 * outputs, 0.4)] * iterations]
    figure = new_figure(sum(heights) + 0.25 * len(heights) + 0.5, trace.synthetic)
    grid = figure.subplots(
        len(heights), 2, sharex="col", height_ratios=heights, width_ratios=(6, 1)
    )
    _draw_spectrogram(grid[0, 0], trace.audio)
    grid[0, 0].set_title(f"Seed {trace.seeds[index]} after epoch {trace.epoch}", loc="left")
    grid[0, 1].remove()

    reach = max(np.abs(couplings - 1 / outputs).max(), 1e-3)
    around_uniform = Normalize(1 / outputs - reach, 1 / outputs + reach)
    extent = (trace.edges[0], trace.edges[-1], outputs - 0.5, -0.5)
    for iteration, (axes, bars) in enumerate(grid[1:]):
        image = axes.imshow(
            couplings[iteration].T, cmap="RdBu_r", norm=around_uniform, extent=extent
        )
        axes.set_yticks(range(outputs), [literal(name) for name in trace.outputs])
        axes.set_title(f"Iteration {iteration + 1}", loc="left")
        bars.barh(range(outputs), lengths[iteration], color=BLUE)
        bars.set(xlim=(0, 1), ylim=extent[2:], yticks=[])
    axes.set(xlabel="Time, s", xlim=(0, trace.audio.seconds))
    bars.set_xlabel("Capsule length")
    scale = figure.colorbar(image, ax=grid[1:, 1], label=f"Coupling; uniform is 1/{outputs}")
    scale.ax.set_ylim(max(1 / outputs - reach, 0), None)
    return figure


@styled()
def entropy_figure(traces: Trace | Sequence[Trace]) -> Figure:
    """The couplings' entropy against uniform, for each seed and their mean.

    One trace is drawn by iteration. Several, of different epochs, give the last iteration by epoch.
    """
    if isinstance(traces, Trace):
        first, entropy, label = traces, traces.entropy, "Iteration"
        places = list(range(1, entropy.shape[1] + 1))
    else:
        first, label, places = traces[0], "Epoch", [trace.epoch for trace in traces]
        entropy = np.stack([trace.entropy[:, -1] for trace in traces], axis=1)
    finite = np.isfinite(entropy).all(axis=1)
    figure = new_figure(2.6, first.synthetic, width=4.0)
    axes = figure.subplots()
    axes.axhline(first.uniform_entropy, color=GREY, ls="--", lw=1, label="Uniform")
    left_out = "" if finite.all() else f" ({np.sum(~finite)} diverged)"
    plot_seeds(axes, places, entropy[finite], BLUE, marker="o", label=f"Mean of seeds{left_out}")
    axes.set(xlabel=label, ylabel="Coupling entropy, bits")
    axes.ticklabel_format(useOffset=False)
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def _draw_spectrogram(axes: Axes, audio: Audio) -> None:
    samples = resample(audio, SPECTROGRAM_RATE).samples
    samples = np.pad(samples, (0, max(WINDOW - len(samples), 0)))
    transform = ShortTimeFFT(np.hanning(WINDOW), HOP, SPECTROGRAM_RATE)
    levels = 10 * np.log10(transform.spectrogram(samples) + 1e-20)
    start, end, *_ = transform.extent(len(samples), center_bins=True)
    extent = (start, end, 0, SPECTROGRAM_RATE / 2000)
    axes.imshow(levels, cmap="Greys", vmin=levels.max() - RANGE_DB, origin="lower", extent=extent)
    axes.set_ylabel("kHz")
