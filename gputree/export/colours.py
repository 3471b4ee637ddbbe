"""The colours of classes, and the bars that show a node's answer in every picture."""

import numpy as np

from gputree.export.text import Wording, counted

#: The first seven are Okabe and Ito's, which people with colour blindness can tell apart.
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#6a3d9a"),
    *("#8c564b", "#b2df8a", "#1b2a49", "#fb9a99", "#17becf", "#808000", "#cab2d6", "#a50f15"),
    *("#ffd8a8", "#00441b", "#e7298a"),
)
OTHERS, INK, FAINT, LINE, TRACK = "#a0a6ad", "#1c2128", "#57606a", "#8c959f", "#e4e7eb"
#: How much of its colour a leaf takes: enough to differ from a split, and too little to hide text.
_TINTS = 0.05, 0.22


class Bars:
    """A bar for each output: its classes' shares, or where its mean lies among all nodes'."""

    def __init__(self, wording: Wording) -> None:
        self._value, self._classes = wording.tree.value, bool(wording.classes)
        #: The name and colour of each kind of segment.
        self.legend: list[tuple[str, str]] = []
        self._entries = []  # For each output, its classes' places in the legend.
        if not self._classes:
            halves = self._value[:, :, 0] / 2  # Their differences cannot overflow.
            self._lows, self._spans = halves.min(axis=0), np.ptp(halves, axis=0)
        n_outputs = wording.fitted.n_outputs
        for output in range(n_outputs):
            prefix, first = f"output {output}: " * (n_outputs > 1), len(self.legend)
            if self._classes:
                names = wording.classes[output]
                shares = self._value[0, output, : len(names)]
                own = np.sort(np.argsort(-shares, kind="stable")[: len(PALETTE)])
                entries = np.full(len(names), len(own))
                entries[own] = np.arange(len(own))
                self._entries.append(first + entries)
                start = first if first + len(own) <= len(PALETTE) else 0
                self.legend += [(prefix + names[k], PALETTE[start + i]) for i, k in enumerate(own)]
                if rest := len(names) - len(own):
                    self.legend.append((prefix + counted(rest, "other", "others"), OTHERS))
            else:
                means = self._value[:, output, 0]
                low, high = (wording.mean(output, end) for end in (means.min(), means.max()))
                self.legend.append(
                    (f"{prefix}from {low} to {high}", PALETTE[output % len(PALETTE)])
                )

    def of(self, node: int) -> list[list[tuple[int, float]]]:
        """Return each bar's segments: a place in the legend, and a share of the length."""
        value = self._value[node]
        if not self._classes:
            lengths = (value[:, 0] / 2 - self._lows) / np.where(self._spans, self._spans, 1.0)
            return [[segment] for segment in enumerate(lengths.tolist())]
        sums = (np.bincount(e, own[: len(e)]) for e, own in zip(self._entries, value, strict=True))
        return [[(k, share) for k, share in enumerate(own.tolist()) if share] for own in sums]

    def tint(self, node: int) -> str:
        """Return a pale form of the colour of the first output's answer, paler if it is weak."""
        value = self._value[node, 0]
        if self._classes:
            entry, strength = self._entries[0][value.argmax()], value.max()
        else:
            entry, strength = self.of(node)[0][0]
        strength = np.interp(strength, (0, 1), _TINTS)
        channels = bytes.fromhex(self.legend[entry][1][1:])
        return "#" + bytes(round(255 - (255 - c) * strength) for c in channels).hex()
