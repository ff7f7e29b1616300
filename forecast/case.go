package forecast

// A Case is one series with its metadata: a case folder of PVU-BS §9.
type Case struct {
	ID string
	Series

	Domain  string
	Source  string
	License string
	// Note is free text. No forecaster sees it, as it tends to tell how the story ended.
	Note string
	// Synthetic is the is_synthetic field of meta.json.
	Synthetic bool

	// ClusterID groups cases that are not independent. It is empty for a case that stands alone.
	ClusterID string
	// Population, Platform, Shocks and Nodes are optional, and let independence be checked.
	Population string
	Platform   string
	Shocks     []string
	// Nodes are the members of the case's network.
	Nodes []string

	// Absent lists the required fields that the case's meta.json did not have.
	Absent []string
	// Extra keeps the fields of meta.json that have no meaning here.
	Extra []Field
}

// A Field is a member of a JSON object, kept as it was read.
type Field struct {
	Name string
	// JSON is the value as compact JSON text.
	JSON string
}
