// Package repotest holds the tests about the repository as a whole: which
// package may import which, that the manual matches the code, and that the HTML
// reports work in headless Chromium.
//
// The browser tests skip when Chromium is not on PATH, unless
// HOLDOUT_REQUIRE_BROWSER is set. With HOLDOUT_SCREENSHOTS naming a folder, they
// save each page there at each width.
package repotest
