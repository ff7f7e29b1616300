package pvu_test

import (
	"context"
	"fmt"
	"log"

	"github.com/holdout/holdout/pvu"
)

func ExampleResult_Charts() {
	cases, err := pvu.SyntheticCases(pvu.SyntheticOptions{Cases: 2})
	if err != nil {
		log.Fatal(err)
	}
	result, err := pvu.Evaluate(context.Background(), cases, pvu.SyntheticModel(), pvu.DefaultConfig())
	if err != nil {
		log.Fatal(err)
	}
	for _, chart := range result.Charts() {
		fmt.Printf("%s.svg begins %s\n", chart.Name, chart.SVG[:4])
	}
	// Output:
	// gains.svg begins <svg
	// case-sample_case_001.svg begins <svg
	// case-sample_case_002.svg begins <svg
}
