//! The Helm chart, as far as that goes with no cluster.

mod heavy {
    use std::{collections::BTreeMap, fs, os::unix::fs::symlink};

    use serde_json::{Value, json};

    use crate::{harness::*, tls::Pem};

    const NEEDED: &str = "image.repository=registry.example.com/platform,configMap=files";

    fn helm(command: &[&str], values: &str) -> Ran {
        let chart = repository().join("deploy/helm/platform").display().to_string();
        let helm = Project::of("platform").run_by("helm".into());
        helm.run(&[command, &[&chart, "--kube-version", "1.30.0", "--set", values]].concat())
    }

    /// By kind.
    fn objects(values: &str) -> BTreeMap<String, Value> {
        helm(&["lint", "--strict"], values).success();
        let project = Project::of("platform");
        let rendered = helm(&["template", "tools"], values).success();
        let documents = rendered.split("---\n").skip(1).map(|document| {
            project.write("object.yaml", document);
            platform_mcp_manifest::read_value(&project.path("object.yaml")).unwrap().0
        });
        documents.map(|object| (object["kind"].as_str().unwrap().to_owned(), object)).collect()
    }

    #[test]
    #[ignore = "needs helm"]
    fn the_chart_refuses_plain_text_and_what_is_missing_or_misspelt() {
        for (values, said) in [
            (NEEDED.to_owned(), "plain text"),
            (format!("{NEEDED},ingress.host=tools.example.com"), "set ingress.tlsSecret"),
            (format!("{NEEDED},tls.secretName=tls"), "secretName"),
            ("tls.secret=tls,configMap=files".to_owned(), "set image.repository"),
            ("tls.secret=tls,image.repository=platform".to_owned(), "set configMap"),
        ] {
            let ran = helm(&["template", "tools"], &values);
            assert_eq!(ran.code, 1, "{values}");
            assert_has(&ran.stderr, &[said]);
        }
    }

    #[test]
    #[ignore = "needs helm"]
    fn an_ingress_leads_to_the_containers_port() {
        let all = objects(&format!(
            "{NEEDED},ingress.host=tools.example.com,ingress.tlsSecret=tls,metrics=true"
        ));
        assert_eq!(
            Vec::from_iter(all.keys()),
            ["Deployment", "Ingress", "PodDisruptionBudget", "Service"]
        );
        let (pod, service) = (&all["Deployment"]["spec"]["template"], &all["Service"]);
        let backend = &all["Ingress"]["spec"]["rules"][0]["http"]["paths"][0]["backend"]["service"];
        let ports = service["spec"]["ports"].as_array().unwrap();
        assert_eq!(ports.len(), 1);
        assert_eq!(
            *backend,
            json!({ "name": service["metadata"]["name"], "port": { "name": ports[0]["name"] } })
        );
        assert_eq!(ports[0]["targetPort"], pod["spec"]["containers"][0]["ports"][0]["name"]);
        assert_eq!(service["spec"]["selector"], pod["metadata"]["labels"]);
    }

    /// Writes a volume as the kubelet does: into a new folder, to which one link is then swapped.
    fn mount(project: &Project, folder: &str, version: u8, files: &[(&str, &str)]) {
        for (name, text) in files {
            project.write(&format!("{folder}/..{version}/{name}"), text);
            let link = project.path(&format!("{folder}/{name}"));
            if !link.is_symlink() {
                symlink(format!("..data/{name}"), link).unwrap();
            }
        }
        let [new, data] = ["..new", "..data"].map(|name| project.path(&format!("{folder}/{name}")));
        symlink(format!("..{version}"), &new).unwrap();
        fs::rename(new, data).unwrap();
    }

    #[test]
    #[ignore = "needs helm"]
    fn the_containers_command_answers_its_probes_and_follows_its_volumes() {
        let all = objects(&format!("{NEEDED},tls.secret=tls,secret=keys"));
        let container = &all["Deployment"]["spec"]["template"]["spec"]["containers"][0];
        let project = Project::of("platform");
        let root = project.path("").display().to_string();
        let folder = |volume: &str| {
            let mounts = container["volumeMounts"].as_array().unwrap();
            let mount = mounts.iter().find(|mount| mount["name"] == volume).unwrap();
            format!(".{}", mount["mountPath"].as_str().unwrap())
        };
        let pem = Pem::self_signed("localhost", |_| {});
        mount(&project, &folder("tls"), 1, &[("tls.crt", &pem.certificate), ("tls.key", &pem.key)]);
        mount(&project, &folder("secrets"), 1, &[("state.key", &"k".repeat(32))]);
        // These are the paths that values.yaml tells of.
        let config = format!(
            "audit.store = '{root}/audit.db'\n[host]\nstate_key = '${{file:{root}/run/secrets/platform/state.key}}'\n\
             tls = {{ cert = '{root}/run/tls/tls.crt', key = '{root}/run/tls/tls.key' }}\n"
        );
        mount(&project, &folder("config"), 1, &[("platform.toml", &config)]);

        let arguments = container["args"].as_array().unwrap().iter().map(|argument| {
            argument.as_str().unwrap().replace("/etc", "etc").replace("0.0.0.0:8080", "127.0.0.1:0")
        });
        let server = Server::start({
            let mut command = project.command(&[]);
            command.args(arguments);
            command
        });
        // The kubelet checks no certificate.
        let kubelet =
            reqwest::blocking::Client::builder().danger_accept_invalid_certs(true).no_proxy();
        let kubelet = kubelet.build().unwrap();
        for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
            let asked = &container[probe]["httpGet"];
            let [scheme, path] = ["scheme", "path"].map(|key| asked[key].as_str().unwrap());
            let url = format!("{scheme}://{}{path}", server.address);
            assert!(
                url.to_uppercase().starts_with(&format!("{}:", asked["scheme"].as_str().unwrap()))
            );
            assert_eq!(kubelet.get(url).send().unwrap().status(), 200, "{probe}");
        }
        let changed = format!("mcp.instructions = 'Be brief.'\n{config}");
        assert!(server.process.reload_after(|| {
            mount(&project, &folder("config"), 2, &[("platform.toml", &changed)]);
        }));
    }
}
