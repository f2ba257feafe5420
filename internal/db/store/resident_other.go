//go:build !linux

package store

// DropPages matters only where mapped pages count as resident memory.
func (s *Store) DropPages() {}
