"""The pieces of a report."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


@dataclass(frozen=True)
class Claim:
    """Something that a paper says, the cases in which we tried it, and what we measured."""

    words: str
    held: Sequence[bool]
    evidence: str
    leans_its_way: bool = False  # In every case, though perhaps by chance.

    @property
    def verdict(self) -> str:
        if all(self.held):
            return "Held"
        if any(self.held):
            return f"Held in {sum(self.held)} of {len(self.held)}"
        return "Not shown" if self.leans_its_way else "**Failed**"


def claims_table(claims: Iterable[Claim]) -> str:
    rows = [(claim.words, claim.verdict, claim.evidence) for claim in claims]
    return table(("Claim", "Verdict", "Measured"), rows)
