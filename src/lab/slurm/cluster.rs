//! The cluster's nodes, those of them that the user chose, and how to send a job to some.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{
    SlurmError::{self, BadInput, Unavailable},
    arguments::Arguments,
    client,
    node::{Gres, Node, field},
};

#[derive(Default)]
pub struct Cluster {
    nodes: Vec<Node>,
    default_partition: Option<String>,
    /// Where GPU jobs and audits go.
    pub scope: Scope,
    build_scope: Option<Scope>,
}

/// A choice of nodes. What is empty sets no limit.
#[derive(Clone, Default)]
pub struct Scope {
    pub partitions: Vec<String>,
    pub nodes: HashSet<String>,
    pub excluded: HashSet<String>,
}

/// The nodes that have one model of GPU, each with its GPUs of that model.
pub type Model<'a> = Vec<(&'a Node, &'a Gres)>;

impl Cluster {
    pub async fn survey(arguments: &Arguments, builds: Option<&str>) -> Result<Self, SlurmError> {
        let list = |names: Option<&str>| -> Vec<String> {
            names.iter().flat_map(|it| it.split(',')).map(|it| it.trim().to_owned()).collect()
        };
        let scope = Scope {
            partitions: list(arguments.partition.as_deref()),
            nodes: host_names(arguments.nodes.as_deref()).await?,
            excluded: host_names(arguments.excluded.as_deref()).await?,
        };
        let build_scope = builds.map(|_| Scope {
            partitions: list(builds),
            nodes: HashSet::new(),
            excluded: scope.excluded.clone(),
        });
        // What is hidden from this user counts only when it is named.
        let is_named = !scope.partitions.is_empty() || !scope.nodes.is_empty();
        let show = async |what| {
            let args = is_named.then_some("--all").into_iter().chain(["--oneliner", "show", what]);
            client::ask("scontrol", args).await.map_err(Unavailable)
        };
        Self::new(&show("nodes").await?, &show("partitions").await?, scope, build_scope)
    }

    /// `nodes` and `partitions` are what `scontrol` shows.
    pub fn new(
        nodes: &str,
        partitions: &str,
        scope: Scope,
        build_scope: Option<Scope>,
    ) -> Result<Self, SlurmError> {
        let read = |line| {
            Node::parse(line)
                .ok_or_else(|| Unavailable(format!("scontrol is not understood: {line}")))
        };
        let nodes = nodes.lines().filter(|line| line.starts_with("NodeName=")).map(read);
        let nodes: Vec<Node> = nodes.collect::<Result<_, _>>()?;
        let name = |line| field(line, "PartitionName");
        let known: Vec<&str> = partitions.lines().filter_map(name).collect();
        let named = build_scope.iter().chain([&scope]).flat_map(|it| &it.partitions);
        if let Some(unknown) = named.filter(|it| !known.contains(&it.as_str())).min() {
            let known = known.join(", ");
            return Err(BadInput(format!("Slurm has no partition `{unknown}`: it has {known}")));
        }
        let reachable = nodes.iter().filter(|node| scope.partitions_of(node).next().is_some());
        let reachable: HashSet<&String> = reachable.map(|node| &node.name).collect();
        if let Some(unknown) = scope.nodes.iter().filter(|it| !reachable.contains(it)).min() {
            let place = if scope.partitions.is_empty() { "a" } else { "the chosen" };
            return Err(BadInput(format!("`{unknown}` is no node of {place} partition")));
        }
        let is_known = |name: &String| nodes.iter().any(|node| node.name == *name);
        if let Some(unknown) = scope.excluded.iter().filter(|it| !is_known(it)).min() {
            return Err(BadInput(format!("`{unknown}` is no node, so it cannot be excluded")));
        }
        let default = partitions.lines().find(|line| field(line, "Default") == Some("YES"));
        let default_partition = default.and_then(name).map(str::to_owned);
        let cluster = Self { nodes, default_partition, scope, build_scope };
        if cluster.chosen(&cluster.scope).is_empty() || cluster.builders().is_empty() {
            return Err(BadInput("the chosen partitions and nodes leave no node".to_owned()));
        }
        Ok(cluster)
    }

    pub fn build_scope(&self) -> &Scope {
        self.build_scope.as_ref().unwrap_or(&self.scope)
    }

    pub fn builders(&self) -> Vec<&Node> {
        self.chosen(self.build_scope())
    }

    pub fn chosen(&self, scope: &Scope) -> Vec<&Node> {
        let is_chosen = |node: &&Node| {
            (scope.nodes.is_empty() || scope.nodes.contains(&node.name))
                && !scope.excluded.contains(&node.name)
                && scope.partitions_of(node).next().is_some()
        };
        self.nodes.iter().filter(is_chosen).collect()
    }

    pub fn models(&self) -> BTreeMap<String, Model<'_>> {
        let mut models: BTreeMap<String, Model> = BTreeMap::new();
        for node in self.chosen(&self.scope) {
            for gpus in &node.gpus {
                models.entry(node.model(gpus)).or_default().push((node, gpus));
            }
        }
        models
    }

    /// The arguments that send a job to any one of `nodes`. To sbatch, a list of nodes means all of
    /// them, so it gets the others to exclude; that also leaves `--constraint` to the user.
    pub fn placement(&self, nodes: &[&Node], scope: &Scope) -> Vec<String> {
        let mut partitions: BTreeSet<&str> =
            nodes.iter().flat_map(|node| scope.partitions_of(node)).collect();
        let default = self.default_partition.as_deref().filter(|it| partitions.contains(it));
        if let Some(default) = default.filter(|_| scope.partitions.is_empty()) {
            partitions = [default].into();
        }
        let partition = format!("--partition={}", Vec::from_iter(partitions.clone()).join(","));
        if let [node] = nodes {
            return vec![partition, format!("--nodelist={}", node.name)];
        }
        let wanted: HashSet<&String> = nodes.iter().map(|node| &node.name).collect();
        let is_other = |node: &&Node| {
            !wanted.contains(&node.name)
                && node.partitions.iter().any(|it| partitions.contains(&**it))
        };
        let others: Vec<&str> = self.nodes.iter().filter(is_other).map(|it| &*it.name).collect();
        let exclude = (!others.is_empty()).then(|| format!("--exclude={}", others.join(",")));
        [partition].into_iter().chain(exclude).collect()
    }
}

impl Scope {
    fn partitions_of<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a str> {
        let is_chosen =
            |name: &&String| self.partitions.is_empty() || self.partitions.contains(name);
        node.partitions.iter().filter(is_chosen).map(String::as_str)
    }
}

async fn host_names(list: Option<&str>) -> Result<HashSet<String>, SlurmError> {
    let Some(list) = list else { return Ok(HashSet::new()) };
    let names =
        client::ask("scontrol", ["--", "show", "hostnames", list]).await.map_err(BadInput)?;
    let names: HashSet<String> = names.split_whitespace().map(str::to_owned).collect();
    if names.is_empty() {
        return Err(BadInput(format!("`{list}` is not a list of nodes, such as gpu[01-04],big2")));
    }
    Ok(names)
}
