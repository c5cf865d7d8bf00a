//! What a comparison tries: methods, and the changes that a study makes to them.

use clap::ValueEnum;

use crate::filter::paper::Prior;
use crate::reader::prompt::Likelihood;
use crate::session::{Method, Setup};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Contender {
    /// An instruction and one example
    OneShot,
    /// One turn asks which types occur, then one turn for each type
    Chatie,
    /// The model finishes a Python function
    Codeie,
    /// The descriptions that most often recover a training mention; entities only
    Guidener,
    /// The 8 nearest training sentences as examples
    Retrieval,
    /// The paper's method
    Paper,
    /// Its rules, with retrieved examples
    #[value(name = "paper+retrieval")]
    PaperRetrieval,
    /// The default method
    Vote,
    /// Its rules, listed in a prompt
    #[value(name = "vote+prompt")]
    VotePrompt,
    /// Its rules, listed in a prompt with retrieved examples
    #[value(name = "vote+retrieval")]
    VoteRetrieval,
}

impl Contender {
    /// The filter that its rules come from.
    pub fn learner(self) -> Option<Method> {
        match self {
            Self::Paper | Self::PaperRetrieval => Some(Method::Paper),
            Self::Vote | Self::VotePrompt | Self::VoteRetrieval => Some(Method::Vote),
            _ => None,
        }
    }

    pub(super) fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Study {
    /// No weight update, no selection, no mutation, and rules shuffled among the labels
    Ablation,
    /// The paper's method with the tempered prior, and observed by its own answers
    Settings,
    /// Fewer training sentences
    Size,
    /// Other numbers of sentences in an iteration
    Batch,
    /// F1 on frequent, middling and rare mentions
    Frequency,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Twist {
    None,
    NoWeightUpdate,
    NoSelection,
    NoMutation,
    Shuffled,
    TemperedPrior,
    OwnAnswer,
    Size(usize),
    Batch(usize),
    /// Answered by another model than the one that learned the rules.
    Transferred,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Trial {
    pub contender: Contender,
    pub twist: Twist,
}

impl Trial {
    pub fn name(self) -> String {
        let twist = match self.twist {
            Twist::None | Twist::Transferred => return self.contender.name(),
            Twist::NoWeightUpdate => "no weight update".to_owned(),
            Twist::NoSelection => "no selection".to_owned(),
            Twist::NoMutation => "no mutation".to_owned(),
            Twist::Shuffled => "shuffled rules".to_owned(),
            Twist::TemperedPrior => "tempered prior".to_owned(),
            Twist::OwnAnswer => "own answer".to_owned(),
            Twist::Size(size) => format!("{size} sentences"),
            Twist::Batch(size) => format!("batches of {size}"),
        };
        format!("{}, {twist}", self.contender.name())
    }

    /// The trial whose session holds this one's rules.
    pub fn teacher(self) -> Option<Self> {
        let contender =
            if self.contender.learner()? == Method::Paper { Contender::Paper } else { Contender::Vote };
        let is_later = matches!(self.twist, Twist::Shuffled | Twist::Transferred);
        Some(Self { contender, twist: if is_later { Twist::None } else { self.twist } })
    }

    pub fn setup(self, base: &Setup) -> Setup {
        let mut setup = base.clone();
        let variant = &mut setup.settings.variant;
        variant.method = self.contender.learner().unwrap_or(Method::Paper);
        match self.twist {
            Twist::NoWeightUpdate => variant.weight_update = false,
            Twist::NoSelection => variant.selection = false,
            Twist::NoMutation => setup.settings.mutation = false,
            Twist::TemperedPrior => variant.prior = Prior::Tempered,
            Twist::OwnAnswer => variant.likelihood = Likelihood::Own,
            Twist::Batch(size) => variant.batch = Some(size),
            // A sample opens with sentences that show every label, so its start is a sample too.
            Twist::Size(size) => setup.train.truncate(size),
            Twist::None | Twist::Shuffled | Twist::Transferred => {}
        }
        setup.choose_example();
        setup
    }
}

pub struct Plan {
    pub contenders: Vec<Contender>,
    pub studies: Vec<Study>,
    pub sizes: Vec<usize>,
    pub batches: Vec<usize>,
}

impl Plan {
    /// The title and the trials of each table. Its other rows are tested against its first.
    pub(super) fn tables(&self, transfer: Option<&str>) -> Vec<(String, Vec<Trial>)> {
        let plain = self.contenders.iter().map(|&contender| Trial { contender, twist: Twist::None });
        let mut tables = vec![("Methods".to_owned(), plain.collect())];
        for (&study, &contender) in
            self.studies.iter().flat_map(|study| self.contenders.iter().map(move |c| (study, c)))
        {
            let (title, twists) = self.twists(study, contender);
            if !twists.is_empty() {
                let trials = [Twist::None].into_iter().chain(twists).map(|twist| Trial { contender, twist });
                tables.push((format!("{title}: {}", contender.name()), trials.collect()));
            }
        }
        if let Some(model) = transfer {
            let mut trials = Vec::new();
            for &contender in [Contender::OneShot].iter().chain(&self.contenders) {
                // The finder and the lifts belong to the model that they were fitted on.
                let contender = if contender == Contender::Vote { Contender::VotePrompt } else { contender };
                let trial = Trial { contender, twist: Twist::Transferred };
                trials.extend((!trials.contains(&trial)).then_some(trial));
            }
            tables.push((format!("Transfer to {model}"), trials));
        }
        tables
    }

    /// A study's title, and what it tries on a method, which is nothing if it does not apply.
    pub(super) fn twists(&self, study: Study, contender: Contender) -> (&'static str, Vec<Twist>) {
        let is_filter = matches!(contender, Contender::Paper | Contender::Vote);
        let ablations = [Twist::NoWeightUpdate, Twist::NoSelection, Twist::NoMutation, Twist::Shuffled];
        match study {
            Study::Ablation if is_filter => ("Ablation", ablations.into()),
            Study::Settings if contender == Contender::Paper => {
                ("Settings", vec![Twist::TemperedPrior, Twist::OwnAnswer])
            }
            Study::Size
                if !matches!(contender, Contender::OneShot | Contender::Chatie | Contender::Codeie) =>
            {
                ("Training size", self.sizes.iter().copied().map(Twist::Size).collect())
            }
            Study::Batch if is_filter => {
                ("Batch size", self.batches.iter().copied().map(Twist::Batch).collect())
            }
            _ => ("", Vec::new()),
        }
    }
}
