package store

import (
	"io/fs"
	"os"
	"syscall"
)

// DropPages drops the file's pages from the process's resident memory, as the
// entries are in the tree anyway. The kernel's cache keeps them. Only the
// goroutine that writes may call it.
func (s *Store) DropPages() {
	_ = s.view(func(tx reading) error { // it is only advice
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), syscall.MADV_DONTNEED)
		return nil
	})
}

// syncData leaves out the file's times, which would cost the file system a commit of its own.
func syncData(file *os.File) error {
	if err := syscall.Fdatasync(int(file.Fd())); err != nil {
		return &fs.PathError{Op: "sync", Path: file.Name(), Err: err}
	}
	return nil
}
