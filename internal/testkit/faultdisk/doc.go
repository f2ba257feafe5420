// Package faultdisk stands between a test's process and the kernel, to cut the power or fail the disk at any
// write or sync. It sees the system calls themselves, bbolt's too, so the code under test needs no hooks.
// It works only on Linux, by a seccomp filter.
package faultdisk
