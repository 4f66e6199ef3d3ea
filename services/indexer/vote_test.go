package indexer

import (
	"slices"
	"strings"
	"testing"
)

func TestOutvoted(t *testing.T) {
	// A node is a letter for each of its blocks, with a space for one that it can't give.
	for chains, want := range map[string][]int{
		"aaa|aaa|aaa":        nil,
		"aa|aaaaaa|aaaa":     nil,
		"aaa|aaa|axxxxx":     {2},
		"axxxxx|aaa|aaaa":    {0},
		"aaa|axxxxx":         {1},
		"axx|aaaaaa":         {1},
		"abb|acc|add":        {1, 2},
		"a|axx|aaa":          {2},
		"aab|aacc|axxx":      {1, 2},
		"axx|axx|aab|aac|aa": {0, 1, 3},
		"aa|a xx|aaaa":       {2},
	} {
		nodes := strings.Split(chains, "|")
		var ballots []ballot[int]
		for i, chain := range nodes {
			ballots = append(ballots, ballot[int]{i, uint64(len(chain) - 1)})
		}
		got := outvoted(ballots, nil, func(node int, number uint64) string { return strings.TrimSpace(nodes[node][number : number+1]) })
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Errorf("of %s, %v are outvoted; want %v", chains, got, want)
		}
	}
}
