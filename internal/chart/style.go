package chart

// A Color is one of the Okabe–Ito colours, which stay apart under the common
// kinds of colour blindness, or a grey.
type Color string

// The palette.
const (
	Black  Color = ink
	Grey   Color = "#7b8794"
	Blue   Color = "#0072b2"
	Red    Color = "#d55e00"
	Orange Color = "#e69f00"
	Purple Color = "#cc79a7"
)

// A Dash is the pattern of a line.
type Dash string

// The line patterns.
const (
	Solid  Dash = ""
	Dashed Dash = "5 3"
	Dotted Dash = "2 2"
)

// A Shape is the outline of a marker, as path steps from its centre.
type Shape string

// The markers.
const (
	Circle   Shape = "m-3 0a3 3 0 106 0a3 3 0 10-6 0"
	Square   Shape = "m-3-3h6v6h-6z"
	Diamond  Shape = "m0-5l5 5-5 5-5-5z"
	Triangle Shape = "m0-4l4 7h-8z"
	Nabla    Shape = "m0 4l4-7h-8z"
)

// A Style is how a layer is drawn. Layers of one chart should differ in dash
// or shape as well as in colour.
type Style struct {
	// Label names the layer in the legend. Without one it is left out.
	Label string
	Color Color
	// Width is that of a line in pixels; 0 is 1.
	Width  float64
	Dash   Dash
	Shape  Shape
	Hollow bool
}
