"""The method's main numbers, chosen on validation classes. A Pair is for one example, and for many."""

from dataclasses import dataclass

Pair = tuple[float, float]


@dataclass(frozen=True)
class CueWeights:
    """How much one stream's cues count within a scene."""

    inside: float
    edges: float
    extent: float
    agreement_gain: float  # a cue counts for more where the examples agree on it
    # A likeness is divided by its spread in the query, within these bounds. Where nothing happens the
    # spread is noise, and where the action repeats without a pause it is the action's own.
    spread: tuple[float, float]


@dataclass(frozen=True)
class Settings:
    # The examples
    surroundings_s: float = 12.0  # how much video is read on each side
    odd_likeness: float = 0.45  # under this share of the usual likeness to the rest, one is left out
    counter_margin: float = 0.05

    # Which detector runs
    one_scene: float = 0.25  # video whose moments are at least this alike shows one scene
    same_scene: Pair = (0.65, 0.8)  # the likeness from which video shows the examples' own scene
    blends_in: float = 0.45  # an example this like its surroundings is a part of their scene
    like_scene: float = 0.3  # and a scene this like such examples may hold the action
    steady: float = 0.14  # the share of motion's variance that lasts, under which nothing stands out
    steady_here: float = 0.06  # the same in the examples' own scene, where a matching look proves less

    # Scenes: the log odds of the action
    nearest_share: float = 0.4  # of the likeness; the rest is likeness to the examples' mean
    look_slope: float = 10.0
    look_level: Pair = (0.38, 0.29)
    level_gain: float = 0.65

    # Patterns: how movement is described
    bins: int = 4
    outline_weight: float = 2.0
    blur: float = 1.5  # how much each cell of the grid shares with its neighbours
    shrinkage: float = 0.5
    # Patterns: what sets a window apart from the rest of its scene
    movement: CueWeights = CueWeights(
        inside=0.5, edges=0.85, extent=1.8, agreement_gain=1.8, spread=(0.05, 0.16)
    )
    look: CueWeights = CueWeights(inside=0.6, edges=0.55, extent=0.6, agreement_gain=6.0, spread=(0.12, 0.25))
    stills: CueWeights = CueWeights(
        inside=0.25, edges=0.6, extent=1.7, agreement_gain=1.8, spread=(0.12, 0.25)
    )
    held_out_share: float = 0.35
    neutral_score: float = 1.2  # the standard score at which a cue speaks neither for nor against
    bare_inside_gain: float = 1.8  # where nothing is known around the examples, their inside counts for more
    bare_edge_loss: float = 0.4
    mirror_cost: float = 3.0
    change_weight: float = 0.5
    # Patterns: how a window compares with the examples, with no scene taken away
    distance_weight: tuple[float, float] = (0.8, 3.0)  # with a scene to contrast it with, and without
    usual_distance: float = -2.2  # between two instances; one example cannot show it
    blind_cost: float = 1.5
    nearby_weight: float = 0.65
    # Patterns: the other terms of the log odds
    cut_weight: float = 0.55
    marked_cut_weight: float = 1.65  # more, where the examples start and end at cuts
    length_bias: float = 1.0
    length_cost: Pair = (0.27, 0.73)
    own_end_weight: float = 2.3  # a short query was probably cut to the action
    trimmed_bias: float = 0.8  # with their scene left in them, trimmed examples match less well
    repetition_bias: float = 5.5  # among its own repeats, an instance cannot stand out
    runner_up_cost: float = 0.24
    sure: float = 3.0  # odds above this set no higher bar: they may be an example that finds itself
    wrong_scene: float = 0.15  # the likeness under which movement alone is not believed

    vote_overlap: float = 0.5
    nms_overlap: float = 0.2
