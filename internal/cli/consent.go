package cli

import (
	"encoding/csv"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/shell"
)

// anyOwner is what the flag parser passes for a bare --adopt, and shows in help.
const anyOwner = "OWNER,..."

// adoptValue is --adopt[=OWNER,...].
type adoptValue struct{ options *fieldwarden.Options }

func (v adoptValue) String() string { return "" }
func (v adoptValue) Type() string   { return "" }

func (v adoptValue) Set(value string) error {
	if value == anyOwner {
		v.options.Adopt = true
		return nil
	}
	owners, err := csv.NewReader(strings.NewReader(value)).Read()
	// An unset variable in --adopt=$OWNER must not come to mean everybody.
	if err != nil || slices.Contains(owners, "") {
		return errors.New("must be a comma-separated list of owners; --adopt with no value adopts from any owner")
	}
	v.options.AdoptFrom = append(v.options.AdoptFrom, owners...)
	return nil
}

// revertValue is --revert[=manual,unowned].
type revertValue fieldwarden.Revert

func (v *revertValue) String() string { return "" }
func (v *revertValue) Type() string   { return "" }

func (v *revertValue) Set(value string) error {
	var sorts fieldwarden.Revert
	if err := sorts.UnmarshalText([]byte(value)); err != nil {
		return err
	}
	if sorts == 0 {
		return errors.New("needs a value after the equals sign; --revert with no value means manual,unowned")
	}
	*v |= revertValue(sorts) // A suggested command may repeat the flag.
	return nil
}

// guardFlags adds the flags that say who we are, and whose objects we may have.
func (a *app) guardFlags(command *cobra.Command, options *fieldwarden.Options) {
	flags := command.Flags()
	flags.StringVar(&options.FieldManager, "field-manager", programName, "the `NAME` of the field manager that owns what you apply")
	flags.VarPF(adoptValue{options}, "adopt", "",
		"claim objects that belong to another owner; list owners to claim only theirs").NoOptDefVal = anyOwner
	for _, flag := range []string{"field-manager", "adopt"} {
		complete(command, flag, a.completeManagers)
	}
}

// consentFlags adds the flags that let an apply change what is somebody else's.
func (a *app) consentFlags(command *cobra.Command, options *fieldwarden.Options) {
	a.guardFlags(command, options)
	flags := command.Flags()
	flags.BoolVar(&options.ForceConflicts, "force-conflicts", false,
		"on objects that you own, overwrite fields that conflict with other managers")
	flags.BoolVar(&options.Share, "share", false, "add fields to another owner's object without claiming the object")
	flags.StringArrayVar(&options.TakeOver, "take-over", nil,
		"take the fields of `NAME` (a manager, a tool or helm/RELEASE), and remove those not in the manifest (repeatable)")
	flags.VarPF((*revertValue)(&options.Revert), "revert", "",
		"undo hand edits (manual), and remove fields that have no owner (unowned)").NoOptDefVal = "manual,unowned"
	flags.StringArrayVar(&options.Trust, "trust", nil, "never count the fields of manager `NAME` as drift (repeatable)")
	flags.StringArrayVar(&options.Person, "person", nil, "count the writes of manager `NAME` as hand edits (repeatable)")
	flags.StringArrayVar(&options.Ignore, "ignore", nil, "keep the live value of `PATH`, such as .spec.replicas (repeatable)")
	flags.BoolVar(&options.Recreate, "recreate", false, "delete an object and create it again if the manifest changes an immutable field")
	flags.StringVar(&options.RecreateDir, "recreate-dir", "",
		"the `DIR` where --recreate first saves the old object (default ~/.local/state/fieldwarden/recreated)")
	complete(command, "take-over", a.completeManagers)
	complete(command, "trust", a.completeManagers)
	complete(command, "person", a.completeManagers)
	complete(command, "revert", cobra.FixedCompletions([]string{"manual", "unowned", "manual,unowned"}, cobra.ShellCompDirectiveNoFileComp))
	complete(command, "ignore", cobra.NoFileCompletions)
	complete(command, "recreate-dir", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
}

// detachedValue explains a word that follows a flag whose value is optional: the
// parser takes it for an argument, and the flag for a bare one.
func (a *app) detachedValue(command *cobra.Command, args []string) error {
	for i := 1; i < len(a.args); i++ {
		name, isFlag := strings.CutPrefix(a.args[i-1], "--")
		flag := command.Flags().Lookup(name)
		if isFlag && flag != nil && flag.NoOptDefVal != "" && slices.Contains(args, a.args[i]) && takesValue(flag, a.args[i]) {
			return usagef("--%s takes its value after an equals sign: --%s=%s", name, name, shell.Quote(a.args[i]))
		}
	}
	return nil
}

func takesValue(flag *pflag.Flag, word string) bool {
	return flag.Value.Type() != "bool" || slices.Contains([]string{"true", "false", "server", "client", "none"}, word)
}

// onlyFlags is the check of arguments for a command that takes none.
func (a *app) onlyFlags(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if err := a.detachedValue(command, args); err != nil {
		return err
	}
	word := shell.Quote(args[0])
	return usagef("unexpected argument %s\nname each file or folder with its own -f: -f %s", word, word)
}
