package nodes_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/btcutil/hdkeychain"
	"github.com/btcsuite/btcd/chaincfg"

	"github.com/chainbell/chainbell/test/harness"
)

func TestDescriptorsAgreeWithLitecoin(t *testing.T) {
	t.Parallel()
	node, _, _ := startLitecoin(t)
	gid := "bip122:" + node.call("getblockhash", 0).Str[:32]
	api := harness.Serve(t).API()
	keys := make([]string, 16)
	for i := range keys {
		master := must(hdkeychain.NewMaster(fmt.Appendf(nil, "the seed of key %2d", i), &chaincfg.TestNet3Params))
		keys[i] = fmt.Sprintf("[%08x/48'/1']%s/0/*", i, must(master.Neuter()))
	}
	three, all := strings.Join(keys[:3], ","), strings.Join(keys, ",")
	// This version of the node has no tr(), and no more than 16 keys in a multisig.
	for _, descriptor := range []string{
		"pkh(" + keys[0] + ")", "wpkh(" + keys[0] + ")", "sh(wpkh(" + keys[0] + "))",
		"wsh(multi(2," + three + "))", "wsh(sortedmulti(1," + three + "))",
		"sh(wsh(multi(3," + three + ")))", "sh(wsh(sortedmulti(2," + three + ")))",
		"wsh(sortedmulti(16," + all + "))",
	} {
		exported := node.call("getdescriptorinfo", descriptor).Get("descriptor").Str
		key := api.Must(201, "POST", "/xpubs", fmt.Sprintf(`{"value":%q,"chain_gid":%q,"gap_limit":2}`, exported, gid))
		if got := key.Get("item.value").Str; got != exported {
			t.Errorf("%s is stored as %s", exported, got)
		}
		for index, want := range node.call("deriveaddresses", exported, []int{0, 7}).Array() {
			got := api.Must(201, "POST", "/xpubs/"+key.Get("item.id").Str+"/addresses/next", `{}`).Get("item.value").Str
			if got != want.Str {
				t.Errorf("%.30s… at %d is %s; the node says %s", descriptor, index, got, want)
			}
		}
	}
}
