package store

import (
	"syscall"
)

// DropPages drops the file's pages from the process's resident memory, as the
// entries are in the tree anyway. The kernel's cache keeps them. Only the
// goroutine that writes may call it.
func (s *Store) DropPages() {
	_ = s.viewAsItIs(func(tx reading) error { // it is only advice
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), syscall.MADV_DONTNEED)
		return nil
	})
}
