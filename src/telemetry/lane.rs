//! Work on a thread of its own, so that a device that is slow to answer delays no other.

use std::{
    sync::mpsc::{self, Receiver, Sender},
    thread,
    time::Instant,
};

enum Place<Q, A> {
    /// On a simulated clock, which would run on while a thread read.
    Inline(Box<dyn FnMut(Q) -> A + Send>),
    Thread(Sender<Q>, Receiver<A>),
}

/// Takes one question at a time. Its thread ends when it is dropped.
pub struct Lane<Q, A> {
    place: Place<Q, A>,
    ready: Option<A>,
    busy: bool,
    /// It missed a deadline, and has not shown since that it can keep one.
    late: bool,
}

impl<Q: Send + 'static, A: Send + 'static> Lane<Q, A> {
    pub fn new(inline: bool, mut work: impl FnMut(Q) -> A + Send + 'static) -> Self {
        let place = if inline {
            Place::Inline(Box::new(work))
        } else {
            let ((ask, questions), (answer, answers)) = (mpsc::channel(), mpsc::channel());
            // If no thread can be had, the lane never answers, which its reader shows as a gap.
            thread::Builder::new()
                .spawn(move || questions.into_iter().try_for_each(|q| answer.send(work(q)).map_err(drop)))
                .ok();
            Place::Thread(ask, answers)
        };
        Self { place, ready: None, busy: false, late: false }
    }

    /// Does nothing while the last question is open.
    pub fn ask(&mut self, question: Q) {
        match &mut self.place {
            Place::Inline(work) => self.ready = Some(work(question)),
            Place::Thread(ask, answers) => {
                if let Ok(answer) = answers.try_recv() {
                    (self.ready, self.busy) = (Some(answer), false);
                }
                self.busy = self.busy || ask.send(question).is_ok();
            }
        }
    }

    /// Every answer that has come, oldest first. A lane that is late is not waited for.
    pub fn collect(&mut self, deadline: Instant) -> Vec<A> {
        let mut answers = Vec::from_iter(self.ready.take());
        if let (Place::Thread(_, receiver), true) = (&self.place, self.busy) {
            let patience = deadline.saturating_duration_since(Instant::now());
            let answer =
                if self.late { receiver.try_recv().ok() } else { receiver.recv_timeout(patience).ok() };
            self.busy = answer.is_none();
            // One that has caught up is given its chance again.
            self.late = self.busy && (answers.is_empty() || !self.late);
            answers.extend(answer);
        }
        answers
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_stuck_lane_delays_no_other_and_its_answer_is_not_lost() {
        let (release, gate) = mpsc::channel();
        let mut stuck = Lane::new(false, move |n: u32| gate.recv().map_or(0, |()| n));
        let mut quick = Lane::new(false, |n: u32| n);
        let never = Instant::now() + Duration::from_hours(1);
        stuck.ask(1);
        assert!(stuck.collect(Instant::now()).is_empty());
        for round in 2..5 {
            stuck.ask(round);
            quick.ask(round);
            assert_eq!((stuck.collect(never), quick.collect(never)), (vec![], vec![round]));
        }
        release.send(()).unwrap();
        let answer = std::iter::repeat_with(|| stuck.collect(never)).find(|answers| !answers.is_empty());
        assert_eq!(answer, Some(vec![1]));
    }
}
