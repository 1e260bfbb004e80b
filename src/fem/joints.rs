//! The system on the joints. Those with few neighbours are eliminated one by one, in an order recorded once;
//! the well-connected rest is the kernel.

use super::Breakdown;
use super::kernel::{Kernel, Scratch};
use crate::mesh::{Cells, Mesh};
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

/// With more neighbours than this, a joint is better left to the kernel's dense blocks.
const MOST_NEIGHBOURS: usize = 8;
/// The ends of a very short element would lose digits in the kernel, so they may have many more.
const MOST_NEIGHBOURS_IF_STIFF: usize = 200;

pub struct Schedule {
    pub first_joint: usize,
    joints: usize,
    /// The conductance that each run and then each link, or each side of each triangle, adds to.
    pub couplings: Vec<u32>,
    conductances: usize,
    steps: Vec<Step>,
    /// For each step, its neighbours with the conductance to each.
    neighbours: Vec<[u32; 2]>,
    /// For each step, the conductance between each pair of its neighbours.
    fills: Vec<u32>,
    kernel: Option<Kernel>,
}

struct Step {
    joint: u32,
    degree: u32,
}

/// The numbers of one factorisation. An eliminated joint's leak becomes its inverse pivot, and its
/// conductances become its shares.
#[derive(Clone)]
pub struct Joints {
    pub conductance: Vec<f64>,
    pub leak: Vec<f64>,
    kernel: Vec<f64>,
}

impl Joints {
    pub fn new(schedule: &Schedule) -> Self {
        let kernel = vec![0.0; schedule.kernel.as_ref().map_or(0, Kernel::factor_len)];
        Self { conductance: vec![0.0; schedule.conductances], leak: vec![0.0; schedule.joints], kernel }
    }
}

/// The joints' graph while the order is worked out. Conductance 0 takes what a run from a joint to itself adds.
struct Adjacency {
    lists: Vec<Vec<[u32; 2]>>,
    degree: Vec<usize>,
    /// Searching a hub's list would be quadratic, so pairs of hubs are looked up.
    between_hubs: HashMap<[u32; 2], u32>,
    conductances: u32,
}

impl Adjacency {
    fn connect(&mut self, a: u32, b: u32) -> u32 {
        const SEARCHED: usize = 24;
        if a == b {
            return 0;
        }
        let (short, other) = if self.lists[a as usize].len() <= self.lists[b as usize].len() { (a, b) } else { (b, a) };
        let (list, pair) = (&self.lists[short as usize], [a.min(b), a.max(b)]);
        let listed = list.iter().take(SEARCHED).find(|entry| entry[0] == other).map(|entry| entry[1]);
        if let Some(known) =
            listed.or_else(|| (list.len() > SEARCHED).then(|| self.between_hubs.get(&pair).copied()).flatten())
        {
            return known;
        }
        for (from, to) in [(a, b), (b, a)] {
            if self.lists[from as usize].len() >= SEARCHED {
                self.between_hubs.insert(pair, self.conductances);
            }
            self.lists[from as usize].push([to, self.conductances]);
            self.degree[from as usize] += 1;
        }
        self.conductances += 1;
        self.conductances - 1
    }
}

impl Schedule {
    pub fn new(mesh: &Mesh) -> Self {
        let first_joint = mesh.network().map_or(0, |network| network.first_joint);
        let joints = mesh.nodes - first_joint;
        let mut graph = Adjacency {
            lists: vec![Vec::new(); joints],
            degree: vec![0; joints],
            between_hubs: HashMap::new(),
            conductances: 1,
        };
        let mut connect = |[a, b]: [u32; 2]| graph.connect(a - first_joint as u32, b - first_joint as u32);
        let mut most_neighbours = vec![MOST_NEIGHBOURS; joints];
        let couplings = match &mesh.cells {
            Cells::Network(network) => {
                let typical = network.graph.length() / mesh.nodes as f64;
                for link in network.links.iter().filter(|link| link.length < 1e-4 * typical) {
                    link.nodes
                        .iter()
                        .for_each(|&node| most_neighbours[node as usize - first_joint] = MOST_NEIGHBOURS_IF_STIFF);
                }
                let runs = network
                    .panels
                    .iter()
                    .flat_map(|panel| panel.nodes[0].into_iter().zip(panel.nodes[1]).map(Into::into));
                runs.chain(network.links.iter().map(|link| link.nodes)).map(&mut connect).collect()
            }
            Cells::Plane(plane) => {
                most_neighbours.fill(0);
                plane.triangles.iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]).map(&mut connect).collect()
            }
        };
        let (steps, neighbours, fills) = Default::default();
        let mut schedule =
            Self { first_joint, joints, couplings, conductances: 0, steps, neighbours, fills, kernel: None };
        let gone = schedule.peel(&mut graph, &most_neighbours);
        schedule.conductances = graph.conductances as usize;
        schedule.kernel = Kernel::new(&graph.lists, &gone);
        schedule
    }

    /// Minimum degree. Ties go to the joint that waits on the fewest earlier steps, so that steps overlap in the CPU.
    fn peel(&mut self, graph: &mut Adjacency, most_neighbours: &[usize]) -> Vec<bool> {
        let (mut gone, mut level) = (vec![false; self.joints], vec![0u32; self.joints]);
        let priority = |graph: &Adjacency, level: &[u32], joint: usize| {
            (graph.degree[joint] <= most_neighbours[joint])
                .then(|| Reverse((graph.degree[joint].max(2), level[joint], joint)))
        };
        let mut queue: BinaryHeap<_> = (0..self.joints).filter_map(|joint| priority(graph, &level, joint)).collect();
        while let Some(entry @ Reverse((_, _, joint))) = queue.pop() {
            if gone[joint] || priority(graph, &level, joint) != Some(entry) {
                continue;
            }
            gone[joint] = true;
            let mut near = std::mem::take(&mut graph.lists[joint]);
            near.retain(|&[other, _]| !gone[other as usize]);
            for (at, &[a, _]) in near.iter().enumerate() {
                self.fills.extend(near[at + 1..].iter().map(|&[b, _]| graph.connect(a, b)));
            }
            for &[other, _] in &near {
                let other = other as usize;
                graph.degree[other] -= 1;
                level[other] = level[other].max(level[joint] + 1);
                queue.extend(priority(graph, &level, other));
            }
            self.steps.push(Step { joint: joint as u32, degree: near.len() as u32 });
            self.neighbours.extend(near);
        }
        gone
    }

    pub fn kernel_size(&self) -> usize {
        self.joints - self.steps.len()
    }

    pub fn scratch(&self) -> Scratch {
        Scratch::new(self.kernel.as_ref())
    }

    pub fn factorise(&self, joints: &mut Joints, scratch: &mut Scratch) -> Result<(), Breakdown> {
        let (conductance, leak) = (&mut joints.conductance[..], &mut joints.leak[..]);
        let (mut neighbours, mut fills) = (&self.neighbours[..], &self.fills[..]);
        let mut positive = true;
        for step in &self.steps {
            let near;
            (near, neighbours) = neighbours.split_at(step.degree as usize);
            unrolled!(near => {
                let own_leak = leak[step.joint as usize];
                let pivot = near.iter().fold(own_leak, |sum, &[_, slot]| sum + conductance[slot as usize]);
                positive &= pivot > 0.0;
                let inverse = 1.0 / pivot;
                leak[step.joint as usize] = inverse;
                for (at, &[other, slot]) in near.iter().enumerate() {
                    let share = conductance[slot as usize] * inverse;
                    conductance[slot as usize] = share;
                    leak[other as usize] += share * own_leak;
                    for (&[_, later], &fill) in near[at + 1..].iter().zip(fills) {
                        conductance[fill as usize] += share * conductance[later as usize];
                    }
                    fills = &fills[near.len() - at - 1..];
                }
            });
        }
        match &self.kernel {
            _ if !positive => Err(Breakdown::NotPositiveDefinite),
            Some(kernel) => kernel.factorise(conductance, leak, &mut joints.kernel, scratch),
            None => Ok(()),
        }
    }

    pub fn solve(&self, joints: &Joints, values: &mut [f64], scratch: &mut Scratch) {
        let (share, inverse) = (&joints.conductance[..], &joints.leak[..]);
        let mut neighbours = &self.neighbours[..];
        for step in &self.steps {
            let (near, load);
            ((near, neighbours), load) = (neighbours.split_at(step.degree as usize), values[step.joint as usize]);
            unrolled!(near => near.iter().for_each(|&[other, slot]| values[other as usize] += share[slot as usize] * load));
        }
        if let Some(kernel) = &self.kernel {
            kernel.solve(&joints.kernel, values, scratch);
        }
        neighbours = &self.neighbours;
        for step in self.steps.iter().rev() {
            let (near, own);
            (neighbours, near) = neighbours.split_at(neighbours.len() - step.degree as usize);
            own = values[step.joint as usize] * inverse[step.joint as usize];
            values[step.joint as usize] = unrolled!(near => near.iter().fold(own, |sum, &[other, slot]| sum + share[slot as usize] * values[other as usize]));
        }
    }

    pub fn log_determinant(&self, joints: &Joints) -> f64 {
        let peeled: f64 = self.steps.iter().map(|step| -joints.leak[step.joint as usize].ln()).sum();
        peeled + self.kernel.as_ref().map_or(0.0, |kernel| kernel.log_determinant(&joints.kernel))
    }
}

/// Gives the common degrees their own copy of `$body`, whose loops then unroll.
macro_rules! unrolled {
    ($near:ident => $body:expr) => {
        match $near.len() {
            2 => {
                let $near = &$near[..2];
                $body
            }
            1 => {
                let $near = &$near[..1];
                $body
            }
            3 => {
                let $near = &$near[..3];
                $body
            }
            _ => $body,
        }
    };
}
use unrolled;
