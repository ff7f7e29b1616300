// Package browsertest holds the tests that open the HTML reports in headless
// Chromium. They skip when it is not on PATH, unless HOLDOUT_REQUIRE_BROWSER is
// set. With HOLDOUT_SCREENSHOTS naming a folder, they save each page there at
// each width.
package browsertest
