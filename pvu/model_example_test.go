package pvu_test

import (
	"context"
	"log"
	"os"

	"github.com/holdout/holdout/pvu"
)

// The model is a Python script that answers each line of JSON with a line of its own.
func ExampleCommand() {
	model, err := pvu.Command("python3 ../testdata/models/reverting.py", pvu.CommandOptions{Name: "reverting"})
	if err != nil {
		log.Fatal(err)
	}
	cases, err := pvu.SyntheticCases(pvu.SyntheticOptions{Cases: 10})
	if err != nil {
		log.Fatal(err)
	}
	result, err := pvu.Evaluate(context.Background(), cases, model, pvu.DefaultConfig())
	if err != nil {
		log.Fatal(err)
	}
	if err := result.WriteText(os.Stdout); err != nil {
		log.Fatal(err)
	}
}
