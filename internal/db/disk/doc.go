// Package disk holds what the store and Raft's log both need beside their bbolt files.
//
// A transaction of bbolt costs two syncs and a copy of each page on its paths, however little it holds. So a small
// write goes only to a [Journal], and stays in memory. A checkpoint files a lap of those in one transaction, and
// stores there the [Salt] of the next lap.
//
// What must hold:
//   - A record counts only under the salt that the bbolt file holds, so none is filed twice or into another file.
//   - A lap that cannot be read up to its last record is an error.
//   - A failed sync is final. Only a write that [FoundNoRoom] may be tried again.
package disk
