package access

import "example.com/muster/result"

// ErrAnonymous refuses a write without a bind.
var ErrAnonymous = result.Errorf(result.StrongerAuthRequired, "bind before you write")

// CheckWrite refuses a subject that may not write.
func (r *Rights) CheckWrite() error {
	switch {
	case !r.isBound():
		return ErrAnonymous
	case !r.admin:
		return result.Errorf(result.InsufficientAccessRights, "only admins may write")
	}
	return nil
}
