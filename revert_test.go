package fieldwarden

import "testing"

func TestARevertIsSpelledAsItsFlagIs(t *testing.T) {
	for text, want := range map[string]Revert{
		"": 0, "manual": RevertManual, "unowned": RevertUnowned, "manual,unowned": RevertAll,
	} {
		got := RevertAll
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want {
			t.Errorf("%q reads as %d, %v; want %d", text, got, err, want)
		}
		if spelled, err := want.MarshalText(); err != nil || string(spelled) != text {
			t.Errorf("%d is spelled %q, %v; want %q", want, spelled, err, text)
		}
	}
	for _, text := range []string{"all", "manual,", "Manual", " "} {
		got := RevertUnowned
		if err := got.UnmarshalText([]byte(text)); err == nil || got != RevertUnowned {
			t.Errorf("%q reads as %d, %v; want an error and no change", text, got, err)
		}
	}
}
