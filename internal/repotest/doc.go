// Package repotest holds the tests about the repository as a whole: which
// package may import which, and that the manual matches the code.
package repotest
