package disk

import (
	"io/fs"
	"os"
	"syscall"
)

// syncData leaves out the file's times, which would cost the file system a commit of its own.
func syncData(file *os.File) error {
	if err := syscall.Fdatasync(int(file.Fd())); err != nil {
		return &fs.PathError{Op: "sync", Path: file.Name(), Err: err}
	}
	return nil
}
