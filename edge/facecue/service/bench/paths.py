"""Models that send any pattern down one chosen path through the committee.

Which path a real patch takes depends on the model, and no picture takes the longest in all of them.
So the bounds are moved instead. Every sum is still computed, on the model's own vectors.
"""

from dataclasses import replace

import numpy as np

from facecue.model.parts import Member, Model


def forced_paths(model: Model) -> dict[str, Model]:
    """The three paths. An accepted pattern goes on through the mixture, if the model has one."""
    *earlier, last = model.looks
    # A sum is at most 1, and this centre norm puts the bound at 2.
    rejecting = [replace(each, centre_norm=3, radius=0, enlargement=0) for each in last.committee]
    # With gamma 0 the sum is always 1, over a bound of a half. After a rejecting member, this
    # stands for that member accepting at its very last vector, which is the slowest way.
    accepting = Member(
        vectors=last.committee[0].vectors[:1],
        coefficients=np.ones(1, np.float32),
        gamma=0,
        centre_norm=1,
        radius=1,
        enlargement=0,
    )
    committees = {
        "first_member_accepts": (rejecting[0], accepting),
        "all_members_reject": tuple(rejecting),
        "through_the_mixture": (*rejecting, accepting),
    }
    return {
        name: replace(model, looks=(*earlier, replace(last, committee=committee)))
        for name, committee in committees.items()
    }
