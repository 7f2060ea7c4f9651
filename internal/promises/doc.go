// Package promises holds the tests of what the module promises as a whole: its
// exported API, the directions of its imports, and the code and figure in its manual.
package promises
