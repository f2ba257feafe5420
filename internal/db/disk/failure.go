package disk

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
)

// FoundNoRoom reports whether a write was refused, which leaves the last commit as it was. That is
// never so of a sync: the kernel may since have dropped the pages, or may show them without storing them.
func FoundNoRoom(err error) bool {
	return slices.ContainsFunc([]error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG}, func(cause error) bool {
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			return failed.Op == "write" && errors.Is(failed, cause)
		}
		// Of this error bbolt keeps only the text.
		return strings.HasPrefix(err.Error(), "file resize error") && strings.HasSuffix(err.Error(), cause.Error())
	})
}

// RewriteHeaders puts the headers of a bbolt file on the disk as they are read. After a failed
// sync the newer may be only in the kernel's cache, and commits that followed it would overwrite
// pages that the one on the disk needs. Nothing may be writing to the file.
func RewriteHeaders(path string) error { return rewrite(path, 2*int64(os.Getpagesize()), nil) }

// rewrite stores again the first bytes of a file, after edit has had them unless that is nil.
func rewrite(path string, size int64, edit func([]byte)) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	content, err := io.ReadAll(io.LimitReader(file, size))
	content = bytes.TrimRight(content, "\x00") // filling a hole would take room
	if edit != nil {
		edit(content)
	}
	if err == nil {
		_, err = file.WriteAt(content, 0)
	}
	if err == nil {
		err = file.Sync()
	} else if FoundNoRoom(err) { // a server starts on a full disk, even one that copies on write
		err = nil
	}
	return errors.Join(err, file.Close())
}
