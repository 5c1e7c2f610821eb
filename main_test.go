package fieldwarden_test

import (
	"testing"

	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }
