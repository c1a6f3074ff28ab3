package dim

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/dim/controller"
	"paddock/internal/dim/ingress"
	"paddock/internal/front/command"
	"paddock/internal/sys/textfile"
)

// printNotes prints what a change to an ingress or a provider has to say.
func (a *app) printNotes(notes ingress.Notes, err error) error {
	for _, line := range notes {
		a.Notef("%s", line)
	}
	return err
}

// addCommand declares `add DRIVER --name NAME --argument JSON`, which ingresses and providers share.
func (a *app) addCommand(short string, add func(driver, name string, argument ingress.Argument) error) *cobra.Command {
	var name, argument string
	cmd := a.Command("add DRIVER", short, func(args []string) error {
		if argument == "-" {
			text, err := textfile.From(a.In, nil)
			if err != nil {
				return err
			}
			argument = string(text)
		}
		return add(args[0], name, ingress.Argument(argument))
	})
	cmd.Flags().StringVar(&name, "name", "", "its name")
	cmd.Flags().StringVar(&argument, "argument", "", "the driver's settings as JSON, or - to read them from stdin")
	_, _ = cmd.MarkFlagRequired("name"), cmd.MarkFlagRequired("argument")
	return cmd
}

func (a *app) ingressAddCommand() *cobra.Command {
	var in ingress.Named
	cmd := a.addCommand("Add or replace an ingress; DRIVER is http or caddy", func(driver, name string, argument ingress.Argument) error {
		in.Driver, in.Name, in.Argument = driver, name, argument
		if driver == ingress.DriverCaddy {
			in.Scheme = cmp.Or(in.Scheme, "https")
			a.Notef("Setting up DNS and the certificate, which can take a minute.")
		}
		in.Scheme = cmp.Or(in.Scheme, "http")
		return a.printNotes(controller.IngressAdd.Do(a.Ctx, in))
	})
	cmd.Flags().StringVar(&in.Description, "description", "", "what workspaces are told of it")
	cmd.Flags().StringVar(&in.Scheme, "scheme", "", "http or https (default: https for caddy, otherwise http)")
	cmd.Example = `  dim external-url ingress add http --name lan --argument '{"domain":"dev.example.org","listenHost":"0.0.0.0","listenPort":8080,"access":"link"}'`
	return cmd
}

func (a *app) ingressCommands() *cobra.Command {
	var removal ingress.Removal
	remove := a.Command("remove NAME", "Close an ingress, and revoke its URLs", func(args []string) error {
		removal.Name = args[0]
		return a.printNotes(controller.IngressRemove.Do(a.Ctx, removal))
	})
	remove.Flags().BoolVar(&removal.CleanupDNS, "cleanup-dns", false, "also delete its wildcard record")
	return command.Group("ingress", "Manage where URLs are served", a.ingressAddCommand(), remove,
		a.record("list", "List ingresses", func([]string) error {
			all, err := controller.IngressList.Do(a.Ctx, controller.None{})
			if err != nil {
				return err
			}
			for _, info := range all {
				if info.Error != "" && !a.JSON {
					defer a.Notef("%s: %s", info.Name, strings.TrimPrefix(info.Error, "ingress "+info.Name+": "))
				}
			}
			return command.List(a.Frame, all, []string{"name", "driver", "scheme", "listen", "urls", "description"}, func(i ingress.Info) []string {
				return []string{i.Name, i.Driver, i.Scheme, cmp.Or(i.Listen, "-"), cmp.Or(i.URLs, "-"), i.Description}
			})
		}),
		a.Command("verify NAME", "Check an ingress's listener, DNS record and certificate", func(args []string) error {
			found, err := controller.IngressVerify.Do(a.Ctx, controller.Named{Name: args[0]})
			for _, line := range found {
				a.Printf("ok\t%s\n", line)
			}
			return err
		}))
}

func (a *app) providerCommands() *cobra.Command {
	add := a.addCommand("Add or replace a DNS provider; DRIVER is cloudflare", func(driver, name string, argument ingress.Argument) error {
		return a.printNotes(controller.ProviderAdd.Do(a.Ctx, ingress.NamedProvider{Name: name, Provider: ingress.Provider{Driver: driver, Argument: argument}}))
	})
	add.Example = `  echo '{"credential":"TOKEN"}' | dim external-url dns-provider add cloudflare --name cf --argument -`
	return command.Group("dns-provider", "Manage the DNS accounts of HTTPS ingresses", add,
		a.record("list", "List DNS providers, without their credentials", func([]string) error {
			return printAll(a, controller.ProviderList, controller.None{}, []string{"name", "driver", "ingresses"}, func(p ingress.ProviderInfo) []string {
				return []string{p.Name, p.Driver, strings.Join(p.Ingresses, ", ")}
			})
		}),
		a.Command("remove NAME", "Delete a DNS provider that no ingress uses", func(args []string) error {
			return a.printNotes(controller.ProviderRemove.Do(a.Ctx, controller.Named{Name: args[0]}))
		}))
}

func (a *app) pluginCommands() *cobra.Command {
	return command.Group("plugin", "Show what is built in; there is nothing to install", a.record("list", "List the built-in plugins and their routes", func([]string) error {
		p, err := controller.PluginList.Do(a.Ctx, controller.None{})
		if err != nil {
			return err
		}
		paths := func(routes []controller.Route) string {
			var all []string
			for _, r := range routes {
				all = append(all, r.Method+" "+r.Path)
			}
			return strings.Join(all, ", ")
		}
		return printRecord(a, p, "plugins", strings.Join(p.Plugins, ", "), "controllerRoutes", paths(p.ControllerRoutes), "adminRoutes", paths(p.AdminRoutes))
	}))
}
