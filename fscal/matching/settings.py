"""The numbers that are set by hand. All others are fitted: see benchmarks/retrain."""

SURROUNDINGS_S = 12  # read on each side of an example, as footage that is mostly not the action
STILL_S = 3  # the length to expect where only stills are given
STEPS = 16  # ticks are pooled until an example has about this many steps, so every pace costs the same
PROTOTYPES = 16  # more examples are averaged in groups, so time does not grow with their number
COPY = 0.95  # examples this alike show the same footage, and would pass for agreement

STRETCH = 3.5  # a window lasts up to this many times more, or less, than the examples
SIZES = 13  # so that every length in that range has a window within a tenth of it
SHOTS = 4  # a candidate may also be up to this many whole shots
PIECE_STEPS = 1024  # a query is searched in pieces, so statistics stay local and memory bounded

BINS = 4  # the ordered parts of a template; more help precise actions as much as they hurt loose ones
EDGE = 0.6  # how far an edge template reaches to each side, in example lengths
OUTLINES = 2  # brings the moving edges to the scale of the flow
BLUR = 0.6  # the share of each cell of the whole picture that is spread over its neighbours
# Of the covariance that whitens a stream: the more alike its neighbouring steps, the fewer samples it has.
SHRINKAGE = {"look": 5.0, "motion": 0.5, "gesture": 0.5, "pose": 2.0}
FAINT = 0.3  # what is weaker than this share of the examples' movement is noise, and matches nothing
SHARPNESS = 10  # of the soft maximum over examples

LEAST_SPREAD = 0.03  # a cue that varies less than this in the background does so by noise
NMS_OVERLAP = 0.2  # instances of one action hardly overlap
VOTE_OVERLAP = 0.5  # windows that would count as the same hit vote on its bounds
SNAP = 0.15  # a bound this near a cut, as a share of its hit, lies at the cut
ODD = 2.5  # an example is left out if its log odds are this far under even, where the others' are even
