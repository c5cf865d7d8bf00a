//! The tree of tokens that the model has read. A node's number is also its row in the cache of
//! keys and values.

use std::collections::HashMap;

use super::Token;

pub type NodeId = u32;

pub struct Node {
    parent: Option<NodeId>,
    pub token: Token,
    pub position: usize,
    /// Whether the layers up to the last tap, and those above it, have its keys and values.
    pub lower: bool,
    pub upper: bool,
    /// The states at the two taps. The second is where the upper layers go on from.
    pub taps: Option<Box<[f32]>>,
    held: bool,
}

#[derive(Default)]
pub struct Tree {
    pub nodes: Vec<Node>,
    children: HashMap<(Option<NodeId>, Token), NodeId>,
    free: Vec<NodeId>,
    held: usize,
}

/// Tokens that go through the layers together.
pub struct Batch {
    pub nodes: Vec<NodeId>,
    /// For each, the nodes that it attends to, from the root to itself.
    pub lineages: Vec<Vec<NodeId>>,
    /// The rows that the cache must have.
    pub rows: usize,
}

impl Batch {
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.lineages.iter().map(|lineage| lineage.len() - 1)
    }
}

/// Every node of `lineages`, each after its ancestors. Summing in this order gives a token the
/// same result whatever else is in its batch.
pub fn attended(lineages: &[Vec<NodeId>]) -> Vec<(usize, NodeId)> {
    let mut all = Vec::new();
    let mut previous: &[NodeId] = &[];
    for lineage in lineages {
        let shared = previous.iter().zip(lineage).take_while(|(a, b)| a == b).count();
        all.extend(lineage.iter().copied().enumerate().skip(shared));
        previous = lineage;
    }
    all.sort_unstable();
    all.dedup();
    all
}

impl Tree {
    /// The nodes of a path, added where they are missing.
    pub fn insert(&mut self, path: &[Token]) -> Vec<NodeId> {
        let mut parent = None;
        let step = |(position, &token): (usize, &Token)| {
            let id = *self.children.entry((parent, token)).or_insert_with(|| {
                let node =
                    Node { parent, token, position, lower: false, upper: false, taps: None, held: false };
                if let Some(id) = self.free.pop() {
                    self.nodes[id as usize] = node;
                    return id;
                }
                self.nodes.push(node);
                (self.nodes.len() - 1) as NodeId
            });
            parent = Some(id);
            id
        };
        path.iter().enumerate().map(step).collect()
    }

    pub fn node(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id as usize]
    }

    pub fn batch(&self, nodes: &[NodeId]) -> Batch {
        let lineage = |&id: &NodeId| {
            let mut lineage = Vec::with_capacity(self.nodes[id as usize].position + 1);
            lineage.extend(std::iter::successors(Some(id), |&at| self.nodes[at as usize].parent));
            lineage.reverse();
            lineage
        };
        Batch { nodes: nodes.to_vec(), lineages: nodes.iter().map(lineage).collect(), rows: self.nodes.len() }
    }

    /// Protects a path from [`Self::prune`], as far as `limit` held nodes allow.
    pub fn hold(&mut self, path: &[Token], limit: usize) {
        for id in self.insert(path) {
            if self.held < limit && !std::mem::replace(&mut self.node(id).held, true) {
                self.held += 1;
            }
        }
    }

    /// Forgets every node that is not held.
    pub fn prune(&mut self) {
        self.children.retain(|_, &mut id| {
            let node = &mut self.nodes[id as usize];
            if node.upper || !node.held {
                node.taps = None;
            }
            if !node.held {
                self.free.push(id);
            }
            node.held
        });
        // The map's order is random; the order of rows must not be.
        self.free.sort_unstable_by(|a, b| b.cmp(a));
    }
}
