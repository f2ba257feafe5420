//go:build !linux

package store

import "os"

// DropPages matters only where mapped pages count as resident memory.
func (s *Store) DropPages() {}

func syncData(file *os.File) error { return file.Sync() }
