package disk

import (
	"errors"
	"os"

	bolt "go.etcd.io/bbolt"
)

// ZeroFreePages overwrites those of a bbolt file that nobody else is using.
func ZeroFreePages(db *bolt.DB) error {
	file, err := os.OpenFile(db.Path(), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	zeros := make([]byte, db.Info().PageSize)
	err = db.View(func(tx *bolt.Tx) error {
		for id := 0; ; id++ {
			page, err := tx.Page(id)
			if page != nil && page.Type == "free" {
				_, err = file.WriteAt(zeros, int64(id)*int64(len(zeros)))
			}
			if page == nil || err != nil {
				return err
			}
		}
	})
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
