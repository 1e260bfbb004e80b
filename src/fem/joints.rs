//! The system on the joints. Those with few neighbours are eliminated one by one, in an order recorded once;
//! the well-connected rest is the kernel.

use super::Breakdown;
use super::kernel::{Kernel, Scratch};
use crate::mesh::{Cells, Mesh};
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::ops::Range;

/// With more neighbours than this, a joint is better left to the kernel's dense blocks.
const MOST_NEIGHBOURS: usize = 20;
/// The ends of a very short element would lose digits in the kernel, so they may have many more.
const MOST_NEIGHBOURS_IF_STIFF: usize = 200;

pub struct Schedule {
    pub first_joint: usize,
    joints: usize,
    /// The conductance that each run and then each link, or each side of each triangle, adds to.
    pub couplings: Vec<u32>,
    conductances: usize,
    batches: Vec<Batch>,
    /// The joints in the order of their elimination.
    order: Vec<u32>,
    /// The neighbours of each in turn. The conductances to them are numbered alike.
    neighbours: Vec<u32>,
    /// For each in turn, the conductance between each pair of its neighbours.
    fills: Vec<u32>,
    kernel: Option<Kernel>,
}

/// Steps with as many neighbours each, so that their loops unroll and their branches are foreseen.
struct Batch {
    degree: usize,
    steps: Range<usize>,
    first_neighbour: usize,
}

/// One elimination while the order is worked out. `level` is the longest chain of steps that it waits on.
struct Step {
    joint: u32,
    level: u32,
    near: Vec<[u32; 2]>,
    fills: Range<usize>,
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

    /// Minimum degree. Ties go to the joint that waits on the fewest earlier steps, so that steps overlap in the CPU.
    fn peel(&mut self, most_neighbours: &[usize]) -> (Vec<Step>, Vec<u32>) {
        let joints = self.lists.len();
        let (mut gone, mut level, mut steps, mut fills) =
            (vec![false; joints], vec![0u32; joints], Vec::new(), Vec::new());
        let priority = |degree: &[usize], level: &[u32], joint: usize| {
            (degree[joint] <= most_neighbours[joint])
                .then(|| Reverse((degree[joint].max(2) as u32, level[joint], joint as u32)))
        };
        let mut queue: BinaryHeap<_> = (0..joints).filter_map(|joint| priority(&self.degree, &level, joint)).collect();
        while let Some(entry @ Reverse((_, own_level, joint))) = queue.pop() {
            if gone[joint as usize] || priority(&self.degree, &level, joint as usize) != Some(entry) {
                continue;
            }
            gone[joint as usize] = true;
            let (mut near, first_fill) = (std::mem::take(&mut self.lists[joint as usize]), fills.len());
            near.retain(|&[other, _]| !gone[other as usize]);
            for (at, &[a, _]) in near.iter().enumerate() {
                fills.extend(near[at + 1..].iter().map(|&[b, _]| self.connect(a, b)));
            }
            for &[other, _] in &near {
                let other = other as usize;
                self.degree[other] -= 1;
                level[other] = level[other].max(own_level + 1);
                queue.extend(priority(&self.degree, &level, other));
            }
            steps.push(Step { joint, level: own_level, near, fills: first_fill..fills.len() });
        }
        (steps, fills)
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
        let couplings: Vec<u32> = match &mesh.cells {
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
                plane.triangles.iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]).map(&mut connect).collect()
            }
        };
        let (mut steps, fills) = graph.peel(&most_neighbours);
        steps.sort_by_key(|step| (step.level, step.near.len()));

        let mut renumbered = vec![u32::MAX; graph.conductances as usize];
        let (mut gone, mut count) = (vec![false; joints], 0..);
        let mut number = |slot: u32| {
            if renumbered[slot as usize] == u32::MAX {
                renumbered[slot as usize] = count.next().unwrap_or_default();
            }
            renumbered[slot as usize]
        };
        let (mut batches, mut order, mut neighbours) = (Vec::new(), Vec::new(), Vec::new());
        for batch in steps.chunk_by(|a, b| a.near.len() == b.near.len()) {
            let starts = (order.len(), neighbours.len());
            for step in batch {
                gone[step.joint as usize] = true;
                order.push(step.joint);
                for &[other, slot] in &step.near {
                    // Numbered first and in turn, each conductance lies where its neighbour does.
                    let renumbered = number(slot);
                    debug_assert_eq!(renumbered as usize, neighbours.len());
                    neighbours.push(other);
                }
            }
            batches.push(Batch {
                degree: batch[0].near.len(),
                steps: starts.0..order.len(),
                first_neighbour: starts.1,
            });
        }
        graph.lists.iter_mut().flatten().for_each(|[_, slot]| *slot = number(*slot));
        let fills = steps.iter().flat_map(|step| &fills[step.fills.clone()]).map(|&slot| number(slot)).collect();
        let (couplings, kernel) = (couplings.into_iter().map(number).collect(), Kernel::new(&graph.lists, &gone));
        Self {
            first_joint,
            joints,
            couplings,
            conductances: renumbered.len(),
            batches,
            order,
            neighbours,
            fills,
            kernel,
        }
    }

    pub fn kernel_size(&self) -> usize {
        self.joints - self.order.len()
    }

    pub fn scratch(&self) -> Scratch {
        Scratch::new(self.kernel.as_ref())
    }

    pub fn factorise(&self, joints: &mut Joints, scratch: &mut Scratch) -> Result<(), Breakdown> {
        let (conductance, leak) = (&mut joints.conductance[..], &mut joints.leak[..]);
        let (mut fills, mut positive) = (&self.fills[..], true);
        for batch in &self.batches {
            unrolled!(degree = batch.degree => for (joint, first) in self.steps(batch, degree) {
            let (near, own_leak) = (&self.neighbours[first..][..degree], leak[joint]);
            let pivot = conductance[first..][..degree].iter().fold(own_leak, |sum, between| sum + between);
            positive &= pivot > 0.0;
            let inverse = 1.0 / pivot;
            leak[joint] = inverse;
            for (at, &other) in near.iter().enumerate() {
                let (share, own);
                (share, (own, fills)) = (conductance[first + at] * inverse, fills.split_at(degree - at - 1));
                conductance[first + at] = share;
                leak[other as usize] += share * own_leak;
                for (later, &fill) in (first + at + 1..).zip(own) {
                    conductance[fill as usize] += share * conductance[later];
                }
            }
            });
        }
        match &self.kernel {
            _ if !positive => Err(Breakdown::NotPositiveDefinite),
            Some(kernel) => kernel.factorise(conductance, leak, &mut joints.kernel, scratch),
            None => Ok(()),
        }
    }

    /// Each joint of a batch, and where its neighbours start.
    #[inline(always)]
    fn steps(&self, batch: &Batch, degree: usize) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        let first = batch.first_neighbour;
        self.order[batch.steps.clone()]
            .iter()
            .enumerate()
            .map(move |(at, &joint)| (joint as usize, first + at * degree))
    }

    pub fn solve(&self, joints: &Joints, values: &mut [f64], scratch: &mut Scratch) {
        let (neighbours, inverse) = (&self.neighbours[..], &joints.leak[..]);
        let shares = &joints.conductance[..neighbours.len()];
        let near =
            |first: usize, degree: usize| neighbours[first..first + degree].iter().zip(&shares[first..first + degree]);
        for batch in &self.batches {
            unrolled!(degree = batch.degree => for (joint, first) in self.steps(batch, degree) {
                let load = values[joint];
                near(first, degree).for_each(|(&other, share)| values[other as usize] += share * load);
            });
        }
        if let Some(kernel) = &self.kernel {
            kernel.solve(&joints.kernel, values, scratch);
        }
        for batch in self.batches.iter().rev() {
            unrolled!(degree = batch.degree => for (joint, first) in self.steps(batch, degree).rev() {
                let own = values[joint] * inverse[joint];
                values[joint] = near(first, degree).fold(own, |sum, (&other, share)| sum + share * values[other as usize]);
            });
        }
    }

    pub fn log_determinant(&self, joints: &Joints) -> f64 {
        let peeled: f64 = self.order.iter().map(|&joint| -joints.leak[joint as usize].ln()).sum();
        peeled + self.kernel.as_ref().map_or(0.0, |kernel| kernel.log_determinant(&joints.kernel))
    }
}

/// Gives the common degrees their own copy of `$body`, whose loops then unroll.
macro_rules! unrolled {
    ($degree:ident = $value:expr => $body:expr) => {
    unrolled!($degree = $value => $body; 1 2 3 4 5 6)
};
($degree:ident = $value:expr => $body:expr; $($common:literal)*) => {
    match $value {
        $($common => {
            let $degree = $common;
            $body
        })*
        $degree => $body,
    }
};
}
use unrolled;
