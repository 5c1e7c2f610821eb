// Package plan holds the values that describe a run: what fieldwarden decided
// for each object, why, and what came of it.
//
// A [Plan] has one [Step] for each object. A Step's [Action] is the decision,
// and its [Outcome] says whether it was carried out. A step that cannot go
// ahead has a [Refusal], when the obstacle is ownership, or a [Failure]; either
// may list the [Remedy] that would let it proceed.
//
// The JSON of a Plan is what the command line prints for -o json. Fields may be
// added to it, but none is removed or changes its meaning. The values of
// Secrets are masked before they reach any of these types.
package plan
