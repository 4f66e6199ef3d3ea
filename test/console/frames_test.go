package console_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
)

// inFrame evaluates an expression in the page's one frame, which a script of the page may not do across origins. It
// gives nothing while the frame is loading.
func (b *browser) inFrame(expression string) gjson.Result {
	ctx, cancel := context.WithTimeout(b.ctx, harness.Timeout)
	defer cancel()
	value, _ := chromedp.Run(ctx, func(ctx context.Context, target *chromedp.Target) (string, error) {
		tree, err := cdp.Call(ctx, target, page.GetFrameTree, cdp.Empty{})
		if err != nil || len(tree.FrameTree.ChildFrames) == 0 {
			return "", err
		}
		world, err := cdp.Call(ctx, target, page.CreateIsolatedWorld, page.CreateIsolatedWorldParams{FrameID: tree.FrameTree.ChildFrames[0].Frame.ID})
		if err != nil {
			return "", err
		}
		loaded := `document.readyState == "complete" ? JSON.stringify(` + expression + `) : ""`
		answer, err := cdp.Call(ctx, target, runtime.Evaluate, runtime.EvaluateParams{Expression: loaded, ContextID: world.ExecutionContextID})
		if err != nil {
			return "", err
		}
		return gjson.ParseBytes(answer.Result.Value).Str, nil
	})
	return gjson.Parse(value)
}

func (b *browser) seeInFrame(text string) {
	b.t.Helper()
	harness.Eventually(b.t, fmt.Sprintf("the frame to show %q", text), func() bool {
		return strings.Contains(b.inFrame("document.body.innerText").Str, text)
	})
}

// clickInFrame takes the frame to be at the page's top left corner.
func (b *browser) clickInFrame(selector string) {
	b.t.Helper()
	box := b.inFrame(fmt.Sprintf("document.querySelector(%q).getBoundingClientRect()", selector))
	if !box.Exists() {
		b.t.Fatalf("the frame has no %s", selector)
	}
	b.do("click "+selector, chromedp.MouseClickXY(box.Get("x").Num+box.Get("width").Num/2, box.Get("y").Num+box.Get("height").Num/2))
}

func (b *browser) paste() {
	b.t.Helper()
	b.do("paste", chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Commands: []string{"paste"}})
		return err
	}))
}
