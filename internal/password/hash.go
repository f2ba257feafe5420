// Package password hashes and verifies the values of userPassword, in the
// formats that OpenLDAP uses.
package password

import (
	"crypto/rand"
	"crypto/sha1" // only to verify values from other servers
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"hash"
	"regexp"
	"strings"

	"golang.org/x/crypto/argon2"
	"golang.org/x/crypto/bcrypt"
)

// The cost of new hashes: OWASP's least for Argon2id.
const (
	memoryKiB  = 19 << 10
	iterations = 2
)

// The dearest hashes that are verified. Anyone can store one as their own
// password, so without a bound they would choose the server's work.
const (
	maxMemoryKiB  = 128 << 10
	maxIterations = 10
	maxBcryptCost = 14
)

var schemePrefix = regexp.MustCompile(`^\{[A-Za-z][A-Za-z0-9_.-]*\}|^\$2[aby]\$\d\d\$`)

// IsHashed reports whether a value names a scheme, known or not, and so is no
// clear password.
func IsHashed(value string) bool { return schemePrefix.MatchString(value) }

func hashArgon2(password string) string {
	salt := make([]byte, 16)
	_, _ = rand.Read(salt) // it never fails
	key := argon2.IDKey([]byte(password), salt, iterations, memoryKiB, 1, 32)
	encode := base64.RawStdEncoding.EncodeToString
	return fmt.Sprintf("{ARGON2}$argon2id$v=%d$m=%d,t=%d,p=1$%s$%s", argon2.Version, memoryKiB, iterations, encode(salt), encode(key))
}

var digests = map[string]func() hash.Hash{
	"SHA": sha1.New, "SSHA": sha1.New,
	"SHA256": sha256.New, "SSHA256": sha256.New,
	"SHA512": sha512.New, "SSHA512": sha512.New,
}

// matches reports whether stored is a hash of password. An unknown scheme
// matches nothing.
func matches(stored, password string) bool {
	scheme, encoded := "CRYPT", stored
	if strings.HasPrefix(stored, "{") {
		scheme, encoded, _ = strings.Cut(stored[1:], "}")
	}
	switch scheme = strings.ToUpper(scheme); scheme {
	case "ARGON2":
		return matchesArgon2(encoded, password)
	case "CRYPT", "BCRYPT":
		cost, err := bcrypt.Cost([]byte(encoded))
		return err == nil && cost <= maxBcryptCost && bcrypt.CompareHashAndPassword([]byte(encoded), []byte(password)) == nil
	}
	return digests[scheme] != nil && matchesDigest(digests[scheme](), encoded, password)
}

// matchesDigest checks base64(digest(password + salt) + salt).
func matchesDigest(digest hash.Hash, encoded, password string) bool {
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(decoded) < digest.Size() {
		return false
	}
	digest.Write(append([]byte(password), decoded[digest.Size():]...))
	return subtle.ConstantTimeCompare(digest.Sum(nil), decoded[:digest.Size()]) == 1
}

func matchesArgon2(encoded, password string) bool {
	fields := strings.Split(encoded, "$")
	if len(fields) != 6 || fields[2] != fmt.Sprint("v=", argon2.Version) {
		return false
	}
	var (
		memory, passes uint32
		lanes          uint8
	)
	_, err := fmt.Sscanf(fields[3], "m=%d,t=%d,p=%d", &memory, &passes, &lanes)
	salt, saltErr := base64.RawStdEncoding.DecodeString(fields[4])
	key, keyErr := base64.RawStdEncoding.DecodeString(fields[5])
	if err != nil || saltErr != nil || keyErr != nil || len(key) < 4 || len(key) > 1024 ||
		memory > maxMemoryKiB || passes < 1 || passes > maxIterations || lanes < 1 {
		return false
	}
	derive := argon2.IDKey
	if fields[1] == "argon2i" {
		derive = argon2.Key
	}
	return subtle.ConstantTimeCompare(derive([]byte(password), salt, passes, memory, lanes, uint32(len(key))), key) == 1
}
