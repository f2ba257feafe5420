// Package tree holds the entries in memory, with indexes of their values, grants and usage.
// All are copy-on-write, so the writer changes a clone while readers keep the original.
//
// [Tree.Swap] is the one change, and keeps every index in step, that of the [Rules] too. A name's key
// begins with its parent's, so a subtree is a range, and a [Walk] meets parents first.
//
// What must hold:
//   - A tree that has been cloned never changes again, and so needs no lock. Nor does a [Node].
//   - Every entry but the suffix has its parent.
//   - The equality index may give too many candidates, but never too few.
package tree
