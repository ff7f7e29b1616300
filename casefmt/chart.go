package casefmt

// A Chart is one figure of a report, as an image that stands alone.
type Chart struct {
	// Name is unique within a result, and safe as a file name. A report's
	// folder holds the chart as charts/NAME.svg.
	Name  string
	Title string
	// Description says in words what the chart shows, for use as its text alternative.
	Description string
	// SVG is a whole SVG document. It holds no script and refers to no other file.
	SVG []byte
}
