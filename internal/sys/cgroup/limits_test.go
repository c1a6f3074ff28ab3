package cgroup

import "testing"

func TestSizesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]int64{
		"4g": 4 << 30, "4G": 4 << 30, "4GB": 4 << 30, "4Gi": 4 << 30, "4 GiB": 4 << 30, " 512m ": 512 << 20, "1.5g": 3 << 29, "67108864": 64 << 20,
		"": 0, "512": 0, "-1g": 0, "1,5g": 0, "lots": 0, "1e30": 0, "NaN": 0,
	} {
		if got, err := ParseMemory(text); got != want || (err == nil) != (want != 0) {
			t.Errorf("ParseMemory(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestNumbersOutOfRangeAreRefused(t *testing.T) {
	for _, text := range []string{"", "0", "-1", "0.001", "NaN", "Inf", "0,5", "500m"} {
		if cpus, err := ParseCPUs(text); err == nil {
			t.Errorf("ParseCPUs(%q) = %v", text, cpus)
		}
	}
	for _, text := range []string{"", "0", "-1", "1.5", "2,048", "99999999"} {
		if pids, err := ParsePids(text); err == nil {
			t.Errorf("ParsePids(%q) = %v", text, pids)
		}
	}
}
