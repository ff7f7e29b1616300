// Package extensible keeps exported structs free to gain fields.
package extensible

// Mark, as a blank field, rules out == and unkeyed literals for its struct.
// Either would make a later slice or func field a breaking change.
type Mark [0]func()
