package send

import (
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/chainbell/chainbell/pkg/webhook"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

var channelProfile, outboundProfile = catalog.Channel{}, catalog.Channel{Outbound: true}

func signed(endpoint *catalog.Channel, d catalog.Destination, at time.Time, body []byte) string {
	header := http.Header{}
	(&target{channel: endpoint, Destination: d}).sign(header, Request{Notification: &pb.Notification{}, At: at}, [][]byte{body[:1], body[1:]})
	return header.Get("X-Webhook-Signature")
}

// The digests were computed with Python's hmac module.
func TestSignatures(t *testing.T) {
	rotated := time.Unix(1_700_000_000, 0)
	d := catalog.Destination{Secret: catalog.SigningSecret{Value: "old"}}
	d.Rotate(catalog.SigningSecret{Value: "new", CreatedAt: rotated})
	for name, tc := range map[string]struct {
		profile *catalog.Channel
		after   time.Duration
		want    string
	}{
		"both sign for 24 hours":  {&channelProfile, 24*time.Hour - time.Second, "t=1700086399,v1=0f3916298e035ec1c4872deb5381641ba350501a5757e11502ede1acc87cabcd,v1=38dcccd417f422dc70d69ed6012a5d071c6584948b3e4c053deefdc3afd08839"},
		"then only the new one":   {&channelProfile, 24 * time.Hour, "t=1700086400,v1=c2e7cb1a5d19e2e6258bb67122ccb8b5edbbaa4db4af08160f37ab8dadc2cc53"},
		"outbound signs the body": {&outboundProfile, 0, "56fde440898b2046eee6f58816ea81c5780d6bd5d34d1ce41b99d54edacbc4b8"},
	} {
		if got := signed(tc.profile, d, rotated.Add(tc.after), []byte("{}")); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestASignatureCoversEveryByte(t *testing.T) {
	source := rand.NewChaCha8([32]byte{1})
	random, d, now := rand.New(source), catalog.Destination{Secret: catalog.SigningSecret{Value: "secret"}}, time.Now()
	for range 500 {
		body := make([]byte, 1+random.IntN(300))
		_, _ = source.Read(body)
		header := signed(&channelProfile, d, now, body)
		if err := webhook.Verify(body, header, "secret", now); err != nil {
			t.Fatalf("%x: %v", body, err)
		}
		body[random.IntN(len(body))] ^= 1 << random.IntN(8)
		if webhook.Verify(body, header, "secret", now) == nil {
			t.Fatalf("the changed body %x passed", body)
		}
	}
}
