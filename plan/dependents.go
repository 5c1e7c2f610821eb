package plan

// Dependents are the objects that Kubernetes deletes along with another: those that it
// owns, to any depth, and those in a namespace or of a CRD's kind. Objects that the run
// deletes in steps of their own are not among them, nor are Events.
type Dependents struct {
	// Kinds counts them by kind.
	Kinds []KindCount `json:"kinds,omitempty"`
	// Data names each that holds data.
	Data []Ref `json:"data,omitempty"`
	// Unlisted names the resources that could not be listed, and may hold more.
	Unlisted []string `json:"unlisted,omitempty"`
	// Objects names them all.
	Objects []Ref `json:"-"`
}

// A KindCount is a number of objects of one kind.
type KindCount struct {
	Group string `json:"group,omitempty"`
	Kind  string `json:"kind"`
	Count int    `json:"count"`
}
