package pvuflags

import (
	"context"
	"fmt"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pvu"
)

// ReadCases reads the cases in dir. Without one it returns the built-in
// samples, and says so.
func ReadCases(ctx context.Context, env *cli.Env, dir string, input casefmt.Options) ([]forecast.Case, []forecast.Warning, error) {
	if dir != "" {
		return casefmt.ReadCases(ctx, dir, input)
	}
	fmt.Fprintln(env.Stderr, "No --cases given, so the built-in synthetic samples are used.")
	cases, err := pvu.SyntheticCases(pvu.SyntheticOptions{})
	return cases, nil, err
}
