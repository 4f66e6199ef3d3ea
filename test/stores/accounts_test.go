package stores_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/chainbell/chainbell/test/harness"
)

func accountSite(t *testing.T, serverLimits, accountLimits string) *site {
	addr := harness.FreeAddr(t)
	harness.NATSServer(t, addr, serverLimits, `accounts { A { jetstream { `+accountLimits+` }, users: [{user: a, password: a}] } }`)
	return newSite(t, "CHAINBELL_NATS_URL=nats://a:a@"+addr, "CHAINBELL_ENCRYPTION_KEY="+encryptionKey(1))
}

func TestItFitsAManagedAccount(t *testing.T) {
	t.Parallel()
	s := accountSite(t, "limits { max_ack_pending: 1000 }", "max_file: 256MB, max_bytes_required: true, max_streams: 14, max_consumers: 16").start()
	h, file := fill(s), filepath.Join(t.TempDir(), "backup.zip")
	if thorough {
		s.must("backup", file)
		s.stop()
		s.must("restore", "--overwrite", "--database-url", "sqlite:"+filepath.Join(s.dir, "history.db"), file)
		s.start()
	}
	h.goOn(s)
}

func TestALimitThatIsTooLowIsNamed(t *testing.T) {
	t.Parallel()
	s := accountSite(t, "", "max_file: 16MB, max_bytes_required: true, max_streams: 10, max_consumers: 5, max_ack_pending: 100")
	for _, command := range []string{"serve", "doctor"} {
		s.refuses(command, "max_streams is 10, and Chainbell needs at least 14", "max_consumers is 5, and Chainbell needs at least 16",
			"max_ack_pending is 100, and Chainbell needs at least 1000", "needs at least 128 MiB")
	}
	accountSite(t, "", "max_bytes_required: true").refuses("serve", "give --max-storage")
}

// tieredAccount returns a server's settings for an operator with one account, and the account's credentials file.
func tieredAccount(t *testing.T, tiers jwt.JetStreamTieredLimits) (settings, creds string) {
	pair := func(create func() (nkeys.KeyPair, error)) (nkeys.KeyPair, string) {
		keys, err := create()
		check(t, err)
		public, err := keys.PublicKey()
		check(t, err)
		return keys, public
	}
	sign := func(claims jwt.Claims, by nkeys.KeyPair) string {
		token, err := claims.Encode(by)
		check(t, err)
		return token
	}
	operator, operatorID := pair(nkeys.CreateOperator)
	account, accountID := pair(nkeys.CreateAccount)
	_, systemID := pair(nkeys.CreateAccount)
	user, userID := pair(nkeys.CreateUser)
	claims := jwt.NewAccountClaims(accountID)
	claims.Limits.JetStreamTieredLimits = tiers
	seed, err := user.Seed()
	check(t, err)
	text, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(userID), account), seed)
	check(t, err)
	creds = filepath.Join(t.TempDir(), "user.creds")
	check(t, os.WriteFile(creds, text, 0o600))
	return fmt.Sprintf("operator: %q\nsystem_account: %q\nresolver: MEMORY\nresolver_preload: { %s: %q, %s: %q }",
		sign(jwt.NewOperatorClaims(operatorID), operator), systemID, accountID, sign(claims, operator), systemID, sign(jwt.NewAccountClaims(systemID), operator)), creds
}

func TestATiersLimitIsTheStorageLimit(t *testing.T) {
	t.Parallel()
	tier := func(bytes int64) jwt.JetStreamLimits {
		return jwt.JetStreamLimits{DiskStorage: bytes, MemoryStorage: 1 << 20, Streams: -1, Consumer: -1}
	}
	settings, creds := tieredAccount(t, jwt.JetStreamTieredLimits{"R1": tier(64 << 20), "R3": tier(96 << 20)})
	addr := harness.FreeAddr(t)
	harness.NATSServer(t, addr, "", settings)
	urls := map[string]string{"64 MiB": "nats://" + addr}
	if thorough {
		urls["96 MiB"] = harness.NATSCluster(t, "", settings)
	}
	for limit, url := range urls {
		s := newSite(t, "CHAINBELL_NATS_URL="+url, "CHAINBELL_NATS_CREDS="+creds, "CHAINBELL_ENCRYPTION_KEY="+encryptionKey(1), fmt.Sprint("CHAINBELL_REPLICAS=", strings.Count(url, ",")+1))
		report := s.start().must("doctor")
		equal(t, "the limit in "+report, strings.Contains(report, " of "+limit), true)
	}
}

// CHAINBELL_TEST_OLD_NATS names a real nats-server below 2.14. Without it, a listener gives such a server's greeting.
func TestAnOldServerIsRefused(t *testing.T) {
	t.Parallel()
	addr := harness.FreeAddr(t)
	if program := os.Getenv("CHAINBELL_TEST_OLD_NATS"); program != "" {
		host, port, _ := net.SplitHostPort(addr)
		harness.Start(t, program, nil, "-js", "-sd", t.TempDir(), "-a", host, "-p", port)
	} else {
		listener, err := net.Listen("tcp", addr)
		check(t, err)
		defer listener.Close()
		go func() {
			if conn, err := listener.Accept(); err == nil {
				defer conn.Close()
				fmt.Fprint(conn, `INFO {"version":"2.12.1","proto":1,"headers":true,"jetstream":true,"max_payload":1048576}`+"\r\nPONG\r\n")
				_, _ = io.Copy(io.Discard, conn)
			}
		}()
	}
	newSite(t, "CHAINBELL_NATS_URL=nats://"+addr, "CHAINBELL_ENCRYPTION_KEY="+encryptionKey(1)).refuses("serve", "the broker is nats-server 2.", "needs 2.14 or later")
}
