package owners

// Store and Restore let tests of the stored format and of edits work without a conversion.
func Store(view, backing Object) error {
	entries, err := entriesOf(view)
	if err != nil {
		return err
	}
	return store(entries, view, backing)
}

var Restore = restore
