// Package store keeps entries, leases and the change log in one bbolt file, with a journal before it. It applies
// effects and knows no rules. docs/architecture.md describes the format.
//
// [Store.Commit] appends a small [Batch] to the journal. It writes any other in one transaction, with those of
// the journal: a checkpoint. A large revision is staged in parts, adopted by one small commit, and moved to its
// buckets afterwards as a backlog. Trimming drops the oldest revisions, but keeps the last versions of each
// lasting entry. The log's index is written behind the commits.
//
// What must hold:
//   - One goroutine writes. Any may read, and sees every commit before its call, journal and backlog included.
//   - A batch is stored whole or not at all, and only on the revision that it was evaluated on.
//   - Each record has a checksum over its key and value. Damage is an error, never a panic or wrong data.
//   - After a failed sync no commit follows.
//   - The log loses only whole revisions, the oldest first. Its index only ever saves time.
//   - Every earlier [Format] can be read.
package store
