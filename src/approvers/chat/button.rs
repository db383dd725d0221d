//! The buttons of cards and forms.

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Button {
    Approve,
    Deny,
    Console,
    Stand,
    Change,
    Several,
    ConfirmStand,
    ReviewChange,
    ConfirmChange,
    ApproveChosen,
    DenyChosen,
}

pub enum ButtonStyle {
    Primary,
    Danger,
    Plain,
}

impl Button {
    const ALL: [Self; 11] = [
        Self::Approve,
        Self::Deny,
        Self::Console,
        Self::Stand,
        Self::Change,
        Self::Several,
        Self::ConfirmStand,
        Self::ReviewChange,
        Self::ConfirmChange,
        Self::ApproveChosen,
        Self::DenyChosen,
    ];

    /// Returns the button's name in a payload, and its label.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Approve => ("sayso_approve", "Approve"),
            Self::Deny => ("sayso_deny", "Deny"),
            Self::Console => ("sayso_console", "Review in the console"),
            Self::Stand => ("sayso_stand", "Approve for a while…"),
            Self::Change => ("sayso_change", "Change a value…"),
            Self::Several => ("sayso_several", "Answer several…"),
            Self::ConfirmStand => ("sayso_confirm_stand", "Approve, and let it stand"),
            Self::ReviewChange => ("sayso_review_change", "Review the change"),
            Self::ConfirmChange => ("sayso_confirm_change", "Approve with this change"),
            Self::ApproveChosen => ("sayso_approve_chosen", "Approve the chosen"),
            Self::DenyChosen => ("sayso_deny_chosen", "Deny the chosen"),
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|button| button.names().0 == name)
    }

    pub fn style(self) -> ButtonStyle {
        match self {
            Self::Deny | Self::DenyChosen => ButtonStyle::Danger,
            Self::Stand | Self::Change | Self::Several => ButtonStyle::Plain,
            _ => ButtonStyle::Primary,
        }
    }
}
