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

    @property
    def verdict(self) -> str:
        if all(self.held):
            return "Held"
        return f"Held in {sum(self.held)} of {len(self.held)}" if any(self.held) else "**Failed**"


def claims_table(claims: Iterable[Claim]) -> str:
    rows = [(claim.words, claim.verdict, claim.evidence) for claim in claims]
    return table(("Claim", "Verdict", "Measured"), rows)
